package eval

import "math"

// risk is the most often that noise alone may trip one of the gate's tests.
const risk = 0.01

// extraRuns is how many more times a case runs if it may have collapsed.
const extraRuns = 20

func (s Score) unanimous() bool { return s.Passes == 0 || s.Passes == s.Runs }

// pair is a case's scores in the baseline and now.
type pair struct{ before, now Score }

func (p pair) lower() bool { return p.now.Passes*p.before.Runs < p.before.Passes*p.now.Runs }

// collapsed reports whether the case passed most of its runs before, and less than half as often now.
func (p pair) collapsed() bool {
	return 2*p.before.Passes > p.before.Runs && 2*p.now.Passes*p.before.Runs < p.before.Passes*p.now.Runs
}

// shuffled is the chance of each number of passes now, if the prompt made no
// difference: any of the case's runs could then have been the baseline's.
func (p pair) shuffled() []float64 {
	passes, runs := p.before.Passes+p.now.Passes, p.before.Runs+p.now.Runs
	chances := make([]float64, p.now.Runs+1)
	for k := max(0, passes-p.before.Runs); k <= min(passes, p.now.Runs); k++ {
		chances[k] = math.Exp(logChoose(passes, k) + logChoose(runs-passes, p.now.Runs-k) - logChoose(runs, p.now.Runs))
	}
	return chances
}

func logChoose(n, k int) float64 {
	logFactorial := func(i int) float64 { v, _ := math.Lgamma(float64(i + 1)); return v }
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// atMost returns, for each total, the chance that shuffling gives a group of
// cases no more passes now than that, and the total that they did get.
func atMost(group []pair) (chances []float64, observed int) {
	chances = []float64{1}
	for _, p := range group {
		if (Score{p.before.Passes + p.now.Passes, p.before.Runs + p.now.Runs}).unanimous() {
			continue // no shuffle changes it
		}
		observed += p.now.Passes
		own := p.shuffled()
		sum := make([]float64, len(chances)+len(own)-1)
		for i, a := range chances {
			for j, b := range own {
				sum[i+j] += a * b
			}
		}
		chances = sum
	}
	for i := 1; i < len(chances); i++ {
		chances[i] += chances[i-1]
	}
	return chances, observed
}

// beyondNoise says which groups dropped by more than noise explains.
//
// A group's p-value is that of an exact permutation test. It counts if the chance
// that any of the groups gets one as small is at most limit. Groups that are too
// steady to get one add nothing to that chance, so a large suite hides no drop.
func beyondNoise(groups [][]pair, limit float64) []bool {
	const slack = 1 + 1e-9 // equal chances may differ in their last bits
	chances, p := make([][]float64, len(groups)), make([]float64, len(groups))
	for i, group := range groups {
		var observed int
		chances[i], observed = atMost(group)
		p[i] = chances[i][observed] * slack
	}
	dropped := make([]bool, len(groups))
	for i := range groups {
		if p[i] > limit {
			continue
		}
		none := 1.0
		for _, steps := range chances {
			reachable := 0.0
			for _, chance := range steps {
				if chance > p[i] {
					break
				}
				reachable = chance
			}
			none *= 1 - reachable
		}
		dropped[i] = 1-none <= limit
	}
	return dropped
}

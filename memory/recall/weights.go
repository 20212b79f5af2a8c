package recall

import "time"

// Limits, which bound the work on any input.
const (
	maxEpisode  = 32 << 10 // bytes of an episode that are indexed, half from each end
	maxQuery    = 2 << 10  // the same for a message
	maxWord     = 40       // bytes
	maxName     = 48       // bytes of a speaker's name
	maxClues    = 32       // a message's rarest words are searched
	maxPostings = 50_000   // and no commoner ones, once this many occurrences have been
	maxKin      = 32       // stems under one prefix, and speakers under one word
	maxDates    = 4        // in a message
	maxYears    = 10       // in which a date with no year is tried
)

// The shape of a conversation.
const (
	sceneTurns = 40
	sitting    = 30 * time.Minute // a longer pause ends a conversation that has no id
	toldWithin = 10 * day
	kinPrefix  = 5  // letters that two stems must share to be kin
	fullLength = 40 // terms, beyond which length earns nothing
)

// Weights of the ranking. docs/recall.md says how they were chosen.
const (
	saturation = 1.2 // BM25's k1
	lengthNorm = 0.5 // BM25's b

	generalWeight   = 0.8
	fillerWeight    = 0.5
	characterWeight = 0.4
	nameWeight      = 0.1
	kinWeight       = 0.5

	// What a word counts for in the turns around its own.
	askedHere = 0.5 // in its own turn, if it is in a question
	answer    = 0.8 // in the next, if it is in a question
	oneAfter  = 0.2
	twoAfter  = 0.2
	oneBefore = 0.2
	twoBefore = 0.1

	sceneWeight  = 0.5
	speakerBoost = 0.8
	dateBoost    = 2.0
	dateWeight   = 1.0
	toldLater    = 0.7
	whenBoost    = 0.6
	lengthPower  = 0.2
)

// Thresholds of relevance.
const (
	wideVocabulary = 800 // terms, from which a missing word says something
	contextFloor   = 0.2 // of the best score, for a turn with no proof of its own
	nearLift       = 0.3 // of the way from the background similarity to 1
	fusionRank     = 10  // reciprocal-rank fusion's k
)

package recall

import "strings"

// A class says how much a shared word proves.
type class uint8

const (
	specific class = iota // one is enough to make an episode relevant
	general               // relevant only if such words are most of the message
	filler                // helps to rank, and proves nothing
	stop                  // ignored
)

type entry struct {
	class class
	time  bool // the word places an event in time
}

const stopWords = `a about above after again against all also am an and another any anyone anything are around as at be
because been before being below between both but by can cannot could did do does doing done down during each either else even
ever every few for from further had has have having he her here hers herself him himself his how however i if im in into is it
its itself ive dont just let may me might mine more most much must my myself no nor not of off on once only onto or other our ours
ourselves out over own per same shall she should since so some someone something such than that the their theirs them themselves
then there these they this those though through to too under until up upon us very was we were what whats when where whether which
while who whom whose why will with within without would yet you your yours yourself
hi hello hey hiya howdy bye goodbye thanks thank thx ty please pls ok okay k yes yeah yep yup nope oh ah hmm wow lol haha
的 了 吗 呢 吧 啊 呀 哦 嗯 啦 嘛 哈 嗨 我 你 您 他 她 它 们 是 在 和 也 很 就 这 那 哪 谁 请 把 被
什么 怎么 怎样 怎么样 为什么 如何 哪些 哪个 哪里 哪儿 多少 这个 那个 这些 那些 这样 那样 这么 那么 一个 一些 一下 一点 一种
可以 能够 应该 因为 所以 但是 不过 而且 然后 如果 或者 还是 还有 以及 已经 曾经 非常 比较 特别 真的 其实 当然 关于 对于
没有 有没有 是否 是不是 自己 其他 你好 您好 谢谢 多谢 感谢 再见 好的 请问 不客气 没关系 没问题`

const fillerWords = `continue proceed retry next ahead carry keep stop wait sure alright right fine good great nice cool
awesome perfect excellent amazing wonderful sorry welcome cheers appreciate helpful lot sound sense exactly indeed really actually
maybe well still always never many one two three thing stuff kind type sort way bit tell say mention talk discuss speak ask
remember recall remind know think explain describe show give get go come make take put try need want help see look mean understand
happen morning afternoon evening night today tonight now user assistant
继续 接着 下去 明白 知道 记得 记住 告诉 提到 提过 说过 聊过 觉得 认为 帮助 帮忙 需要 解释 介绍 不错 太好 很好 厉害 辛苦 抱歉
对不起 早上 早上好 上午 中午 下午 晚上 晚上好 晚安 早安 今天 现在 时候 东西 事情 收到 可能 一起 一直 分享 用户 助手`

const generalWords = `like love enjoy prefer favorite favourite hate feel hope wish work live name call use find start begin end
finish run write read play open close set turn move change add check create build fix follow hold bring leave send share learn
plan mind point part place case fact idea question answer problem issue example reason result number list line word form level
order group system process control power state value function test step detail difference different new old big small large
little long short high low best better bad first last second early late easy hard simple quick fast real true full free far
time day week month year hour minute people person world life home recommend suggest advice tip recent recently current
support cause effect rule mode term light speed back top side area future history summary compare resume
喜欢 推荐 建议 工作 名字 我叫 问题 方法 办法 时间 地方 生活 世界 开始 使用 学习 了解 感觉 希望 最近 之前 以前 类型 内容 计划 区别
原理 简单 重要 中国 国家`

// timeWords are general, unless a list above says otherwise.
const timeWords = `yesterday today tonight tomorrow ago last next recently week weeks weekend month months year years since
monday tuesday wednesday thursday friday saturday sunday
昨天 前天 今天 明天 昨晚 上周 下周 周末 上个月 下个月 去年 今年 明年 最近`

// lightCharacters are function words that also occur inside real words (过敏,
// 成都), so they do not cut a run. They count only in a pair with another.
const lightCharacters = "一个些不没有都会要对去来过给想能好再还又更最太说叫做看让到从为与及或而但得地着之其此所以于上下里中多少几么次部本只件位种样用帮写讲"

// nounCharacters are whole words that mean much the same wherever they occur.
const nounCharacters = "猫狗茶辣虾蟹鱼药住"

var (
	firstPerson   = []string{"i", "my", "me", "we", "our", "我", "我叫"}
	questionWords = []string{"what", "which", "where", "who", "when", "什么", "哪", "哪些", "哪个", "哪里", "哪儿", "谁", "吗"}
	whenPhrases   = []string{"when ", "how long", "what year", "which year", "what month", "which month", "what date", "what day", "什么时候", "哪天", "多久"}
	// personal stems are general, but specific when said of the user.
	personal = []string{"live", "work", "name", "home", "plan", "order", "resum", "工作", "名字", "计划"}
	// habits are so too in a question like "Which sport do I play?".
	habits = []string{"play", "learn", "speak", "take", "run", "read", "write"}
)

// longestChinese is the most characters in a word of the lists above.
const longestChinese = 3

// irregularForms are base=form,form groups that a suffix stemmer cannot join.
const irregularForms = `go=went,gone,goes get=got,gotten make=made take=took,taken give=gave,given come=came see=saw,seen
say=said tell=told think=thought know=knew,known find=found feel=felt buy=bought bring=brought meet=met run=ran win=won
lose=lost write=wrote,written eat=ate,eaten drink=drank,drunk drive=drove,driven ride=rode,ridden fly=flew,flown swim=swam
sing=sang,sung draw=drew,drawn grow=grew,grown throw=threw,thrown teach=taught catch=caught fight=fought build=built
send=sent spend=spent keep=kept sleep=slept pay=paid sell=sold hold=held hear=heard speak=spoke,spoken break=broke,broken
choose=chose,chosen begin=began,begun become=became wear=wore,worn sit=sat stand=stood fall=fell,fallen forget=forgot,forgotten
lead=led feed=fed learn=learnt mean=meant understand=understood steal=stole,stolen wake=woke shoot=shot
child=children,kid,kids person=people man=men woman=women foot=feet tooth=teeth wife=wives knife=knives mouse=mice
mother=mom,mum,moms father=dad,dads grandmother=grandma grandfather=grandpa photo=pic,pics,picture,pictures
favorite=favourite,favourites,fave,fav color=colour,colours movie=film,films 名字=我叫`

var (
	lexicon   = map[string]entry{} // by word as written
	classes   = map[string]class{} // by stem, so that a word's forms share its class
	light     = map[rune]bool{}
	irregular = map[string]string{}
)

func init() {
	for group := range strings.FieldsSeq(irregularForms) {
		base, forms, _ := strings.Cut(group, "=")
		for form := range strings.SplitSeq(forms, ",") {
			irregular[form] = base
		}
	}
	for _, r := range lightCharacters {
		light[r] = true
	}
	for w := range strings.FieldsSeq(timeWords) {
		lexicon[w], classes[stem(w)] = entry{general, true}, general
	}
	for c, words := range []string{general: generalWords, filler: fillerWords, stop: stopWords} {
		for w := range strings.FieldsSeq(words) {
			lexicon[w] = entry{class(c), lexicon[w].time}
			if class(c) != stop {
				classes[stem(w)] = class(c)
			}
		}
	}
}

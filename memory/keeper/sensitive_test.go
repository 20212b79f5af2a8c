package keeper

import (
	"strings"
	"testing"
)

// Each text has its secret between « and ». None is real, and the marks keep
// scanners from taking them for real.
var secretTexts = []string{
	"Remember my password is «hunter2».", "my password for the bank is «swordfish»", "Password: «correct horse battery staple»",
	"I changed my wifi password to «sunflower»", "my password's «tulip»", "password «Tr0ub4dor»", "«swordfish» is my password",
	"use «marigold» as my password.", `{"password": "«swordfish»"}`, "DB_PASSWORD=«swordfish»", "my passphrase is\n«blue cat runs»", "pwd=«abc»",
	"my api key is «abcdefgh»", "AWS_SECRET_ACCESS_KEY=«wJalrXUtn»", "the token is «9f8e7d6c5b4a»", "my weather key «3f9a0c1d2e4b5a6978c0d1e2f3a4b5c6»", "my login is bob / «hunter2»",
	"remember my password «hunter»", "Remember the admin password, it's «tulip»", "my pass is «tulip»", "the safe combination is «12-34-56»", "支付密码 «一二三四五六»",
	"my password is «tulip» in my password manager", "my password manager's password is «tulip»",
	"sk-«proj-4fG7hJ2kL9mN0pQ3rS»", "ghp_«a1B2c3D4e5F6g7H8i9J0»", "AKIA«IOSFODNN7EXAMPLE»", "xoxb-«1234567890-abcdefghij»",
	"Authorization: Bearer «a1b2c3d4e5f6a7b8»", "eyJhbGciOiJIUzI1NiJ9.«eyJzdWIiOiIxIn0».c2ln", "postgres://app:«swordfish»@db/app", "«q7Xk2Lp9Zr4Vb8Nm3Ty6Hc1Wd5Fg0JsA»",
	"-----BEGIN OPENSSH PRIVATE KEY-----\n«b3BlbnNzaC1r»\n-----END OPENSSH PRIVATE KEY-----",
	"pay with «4111 1111 1111 1111» 12 28", "«4111-1111-1111-1111»", "«378282246310005»", "«４１１１１１１１１１１１１１１１»", "«4111\u00a01111\u200b 1111 1111»",
	"my card number is «1234 5678 9012 3456»", "CVV «737»", "My PIN is «4921»", "«078-05-1120»", "my SSN is «078051120»", "Passport no. «X1234567»",
	"my driver’s license is «D123-456-789»", "«DE89 3704 0044 0532 0130 00»", "my national insurance number is «QQ 12 34 56 C»",
	"my passport, renewed in 2020, is «X1234567»", "my ID is «110105491231002»", "my social is «123456789»", "my NHS number is «943 476 5919»", "my Aadhaar is «2345 6789 0123»",
	"my license number is «D1234567»", "my tax number is «123456789»", "the garage code is «4821»", "my seed words: «apple banana cherry»", "my pasword is «tulip»",
	"my creds: «bob:hunter2»", "OPENAI_KEY=«abc123def456»", "my wifi is HomeNet / «Tr0ub4dor&3»", "门禁码是«4821»", "港澳通行证号«C12345678»",
	"记住我的密码是«abc123»", "我的邮箱密码：«芝麻开门»", "密码«888888»", "把密碼改成«sunny»", "«qwer1234»是我的密码", "我的密钥为«abcd»", "我的password是«tulip»",
	"号码«11010519491231002X»", "我的身份证号是«110105491231002»", "银行卡«6222 0212 3456 7890»", "护照号«E12345678»", "验证码是«482913»",
}

func TestSecretsAreFoundAndRedacted(t *testing.T) {
	for _, marked := range secretTexts {
		before, rest, _ := strings.Cut(marked, "«")
		secret, after, _ := strings.Cut(rest, "»")
		text := "Ｈello.\n" + before + secret + after + "\n再见"
		got := Redact(text)
		if !Sensitive(text) || !strings.HasPrefix(got, "Ｈello.\n") || !strings.HasSuffix(got, "再见") {
			t.Errorf("%q became %q", text, got)
		}
		for _, part := range strings.Fields(secret) {
			if strings.Contains(got, part) {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"Remember that I am vegan.", "I forgot my password, how do I reset it?", "What is my password?", "My password manager is Bitwarden.",
		"Remember my password manager is Bitwarden", "The key is patience", "The secret is more butter", "My phone is 555-867-5309", "Order 1234567890123456 is late", "It was logged at 1767225600000",
		"I was born on 1990-05-03", "commit 828ad10f3c9e4b7a1d2e5f6a8b9c0d1e2f3a4b5c", "123e4567-e89b-12d3-a456-426614174000", "I use sk-learn-compatible models",
		"TestARouteOverridesMemoryFieldByField2", "See https://example.com:8080/a@b", "My passport is in the top drawer", "I need to renew my passport in 2027",
		"My passport expires on 2027-03-01", "My passport expires in March 2028", "我的护照2028年到期", "The wifi is slow",
		"The bearer of responsibilities", "Pin the version to 1.26", "Each token is 4 characters", "I passed the exam with 95 points",
		"我忘了密码，怎么办", "我的密码是什么？", "我在学密码学", "我的电话是13800138000", "我的护照在抽屉里", "记住我对花生过敏",
	} {
		if got := Redact(text); got != text || Sensitive(text) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzWhatAUserWrites(f *testing.F) {
	for _, text := range secretTexts {
		f.Add("Remember " + text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if (Redact(text) != text) != Sensitive(text) {
			t.Fatalf("Redact and Sensitive disagree: %q", Redact(text))
		}
		for _, mode := range []string{"explicit", "all"} {
			if e, ok := capture(mode, Exchange{User: ownWords(text), Assistant: text, Conversation: text, Final: true}); ok && checkEpisode(e) != nil {
				t.Fatalf("captured what cannot be stored: %v", checkEpisode(e))
			}
		}
	})
}

func BenchmarkCapture(b *testing.B) {
	x := Exchange{User: "What should I cook tonight for 4 people?", Assistant: strings.Repeat("Try a lentil stew, and keep it on a low heat. ", 40), Final: true}
	for _, mode := range []string{"explicit", "all"} {
		b.Run(mode, func(b *testing.B) {
			for b.Loop() {
				capture(mode, x)
			}
		})
	}
}

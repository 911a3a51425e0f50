package auditcmd

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

const hebrew, arabic = "סוכן", "وكيل"

// abroad has right-to-left agents, Japanese and Persian spaces, and names far wider than a column.
func abroad(g *host.Guard) {
	wide := strings.Repeat("経理部の担当者", 12)
	for _, id := range []string{hebrew, arabic, wide} {
		check(g.Register(fixture.Agent(id, policy.Restricted, func(c *policy.Certificate) { c.Delegation.CanBeInvokedBy = []string{hebrew, arabic} })))
	}
	root := must(g.Open(host.Conversation{Agent: hebrew, User: "山田\u3000太郎", ID: "שיחה 12", Task: "می\u200cخواهم گزارش را ببینم"}))
	callee := must(root.Invoke(arabic, "売上\u3000集計"))
	check(callee.Tool("crm"))
	_ = must(callee.Invoke(wide, strings.Repeat("W", 300))).Tool(strings.Repeat("quarterly_report_", 12) + "final")
	check(callee.Complete())
	_ = root.Output("blog")
}

// fanOut has more callees at work than there are lanes.
func fanOut(g *host.Guard) {
	a := begin(g, "fan-out")
	var callees []*host.Session
	for i := range 12 {
		callees = append(callees, must(a.Invoke("b", fmt.Sprint("Part ", i))))
	}
	for i, b := range callees {
		check(b.Tool([]string{"web", "wiki", "crm"}[i/4]))
		check(b.Complete())
	}
	_ = a.Output("blog")
}

// faults lists text that leaves the page or its cell, and links that lead nowhere.
const faults = `[
	...(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : []),
	...all("td, th, li, .title").filter((box) => {
		const text = document.createRange(), edge = box.getBoundingClientRect();
		text.selectNodeContents(box);
		return edge.right > innerWidth + 1 || [...text.getClientRects()].some((r) => r.width && (r.right > edge.right + 1 || r.left < edge.left - 1));
	}).map((box) => "overflows: " + box.textContent),
	...all("a").map((a) => a.getAttribute("href")).filter((href) => !document.querySelector(href)).map((href) => "no target: " + href),
	...all(".findings li").filter((li) => !document.querySelector(li.firstChild.hash + " a[href='#" + li.id + "']")).map((li) => "no mark: " + li.id),
]`

func TestPagesAreWholeOnScreenAndOnPaper(t *testing.T) {
	b := startBrowser(t)
	east, west := twoHosts(t, 0, thereAndBack(t))
	for name, dirs := range map[string][]string{
		"desk":      {record(t, desk, ticking(fixture.Now, time.Second))},
		"long":      {record(t, longTalk)},
		"abroad":    {record(t, abroad)},
		"fan-out":   {record(t, fanOut)},
		"workers":   {twoWorkers(t, handOver)},
		"mixed":     {record(t, func(g *host.Guard) { repeating(g); mailAll(g); batchAndReset(g) }), "--tool", "wiki"},
		"observing": {record(t, launder, observing())},
		"hosts":     {east, west},
		"hostile":   {hostileLog(t)},
	} {
		t.Run(name, func(t *testing.T) {
			b.resize(1366, 768, "screen")
			b.show(t, name, draw(t, dirs...))
			equal(t, b.list(faults))
			records := b.list(`all(".chart td:first-child").map((td) => td.textContent)`)
			pdf := b.print()
			b.keep(name+".pdf", func() []byte { return pdf })
			b.resize(703, 1032, "print") // A4, less the margins
			equal(t, b.list(faults))

			reader := exec.Command("pdftotext", "-layout", "-", "-")
			if reader.Stdin = bytes.NewReader(pdf); reader.Err != nil {
				t.Skip("pdftotext is not installed")
			}
			contains(t, string(must(reader.Output())), records...)
		})
	}
}

func TestRightToLeftNamesKeepTheirPlaceInASentence(t *testing.T) {
	b := startBrowser(t)
	b.show(t, "abroad", draw(t, record(t, abroad)))
	// The pieces of each line, as they stand from left to right.
	seen := b.list(`[".trace", ".chart tr:nth-child(3) td:nth-child(4)"].map((selector) =>
		[...all(selector)[0].querySelectorAll("bdi, a")].sort((a, b) => a.offsetLeft - b.offsetLeft).map((e) => e.textContent).join(" "))`)
	equal(t, seen, arabic+" #13 "+arabic+" "+hebrew+" #16", hebrew+" "+arabic)
	contains(t, b.eval(`document.body.innerText`).(string), "山田\u3000太郎", "می\u200cخواهم")
}

// choose sets a control of the index, and waits for the line that says what is shown.
func (b *browser) choose(id, value, status string) {
	b.eval(fmt.Sprintf(`%s.value = %q; %[1]s.dispatchEvent(new Event("input", {bubbles: true}))`, id, value))
	b.await(fmt.Sprintf(`document.getElementById("status").textContent.includes(%q)`, status))
}

func TestTheIndexFiltersAndLeadsToEveryConversation(t *testing.T) {
	b := startBrowser(t)
	b.show(t, "day", draw(t, record(t, func(g *host.Guard) {
		busyDay(2000)(g)
		begin(g, hostile)
	}, ticking(fixture.Now, time.Second))))
	b.keep("day.pdf", b.print)
	const headings = `all("#details h2").map((h) => h.textContent)`
	contains(t, b.eval(`document.body.innerText`).(string), "Showing 1–15 of 2001")
	b.choose("kind", "f", "the 1 of 2001")
	equal(t, b.list(headings), "deal")
	b.choose("kind", "", "1–15 of 2001")
	b.choose("words", "USER-96 chat-19", "the 2 of 2001")
	equal(t, b.list(headings), "chat-1939", "chat-193")
	equal(t, b.list(faults))

	// This one is packed, and its text stays text when it is unpacked.
	b.choose("words", "alert(1)", "the 1 of 2001")
	contains(t, b.list(headings)[0], `<script>alert(1)</script>"><img src=x>`)
	equal(t, b.list(`[...document.querySelectorAll("img, body script")].map((e) => e.outerHTML)`))

	b.eval(`location.hash = "#c2000"`)
	b.await(`document.querySelector("section:target h2")?.textContent === "chat-0"`)
	b.choose("size", "Infinity", "1–2001 of 2001, without")
}

func TestThePageRunsOnlyItsOwnScriptAndLoadsNothing(t *testing.T) {
	page := draw(t, hostileLog(t))
	contains(t, page, "&lt;script&gt;", `content="default-src 'none'; `)
	equal(t, found(`(?i)(<script|<img|<link|url\(|@import|href="[^#]|style=|ZgotmplZ)`, page), "<script")

	b := startBrowser(t)
	b.show(t, "injected", strings.Replace(page, "<main>", `<main><script>document.title = "ran"</script>`, 1))
	equal(t, b.list(`[document.title, getComputedStyle(document.body).maxWidth]`), "Highwater audit report", "1280px")
}

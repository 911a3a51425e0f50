package auditcmd

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"highwater.example/highwater/host"
)

// found returns the groups of each match.
func found(pattern, page string) []string {
	all := []string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.TrimSpace(strings.Join(match[1:], " ")))
	}
	return all
}

func lanes(page string) []string {
	return found(`<li class="in(\d)".*?<bdi>(.*?)</bdi></b>(?: <bdi class="host">(.*?)</bdi>)?`, page)
}

func TestReportDrawsTheTreeAndWhatWasBlocked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.html")
	out, _ := audit(t, 0, "report", record(t, launder), "--out", path, "--json")
	equal(t, pick(objects(out), "conversations", "denials", "capped"), "1 2 false")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the page's mode is %v", mode)
	}
	page := string(must(os.ReadFile(path)))
	equal(t, lanes(page), "0 a", "1 b", "1 c")
	equal(t, found(`<g class="bar (\w+)".*?x="(\d+).*?width="(\d+).*? height="(\d+)"`, page),
		"PUBLIC 12 37 4", "CONFIDENTIAL 50 37 12", "PUBLIC 25 12 4", "CONFIDENTIAL 37 12 12", "CONFIDENTIAL 75 12 12")
	contains(t, html.UnescapeString(page), "c's taint CONFIDENTIAL is above channel blog", "b read CONFIDENTIAL data from tool crm (#10)", "Work out win rates")
}

func TestThePageRunsAndLoadsNothing(t *testing.T) {
	page, _ := audit(t, 0, "report", hostileLog(t), "--out", "-")
	contains(t, page, "&lt;script&gt;")
	equal(t, found(`(?i)(<script|<img|<link|<a |url\(|@import|href=|style=|ZgotmplZ)`, page))
	digest := sha256.Sum256([]byte(found(`(?s)<style>(.*)\n</style>`, page)[0] + "\n"))
	contains(t, html.UnescapeString(page), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'")
}

func TestThePageSaysWhatItLeavesOut(t *testing.T) {
	dir := record(t, func(g *host.Guard) {
		launder(g)
		for i := range 450 {
			must(begin(g, fmt.Sprint("idle-", i)).Close())
		}
		busy := begin(g, "busy")
		for range 100 {
			check(busy.Output("chat"))
		}
		check(busy.Tool("crm"))
		for range 40 {
			_ = busy.Output("blog")
		}
	})
	page, errs := audit(t, 0, "report", dir, "--out", "-")
	equal(t, found(`<h2><bdi>(.*?)<`, page)[:3], "busy", "deal", "idle-449")
	contains(t, page, "These are the latest 200", "Not drawn: 82 of these decisions", "Not listed: 10 of the denials", `<g class="bar CONFIDENTIAL"`)
	contains(t, errs, "leaves some out")

	page, _ = audit(t, 0, "report", dir, "--out", "-", "--agent", "c")
	equal(t, found(`<h2><bdi>(.*?)<`, page), "deal")
	equal(t, lanes(page), "0 a", "1 b", "1 c")
}

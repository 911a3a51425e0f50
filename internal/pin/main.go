// Pin checks a built module's size and prints its SHA-256 as sha256sum would,
// so that build.sh needs only Go.
package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const maxSize = 3_000_000

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: pin MODULE")
	}
	module, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if len(module) > maxSize {
		log.Fatalf("the module is %d bytes, over the limit of %d", len(module), maxSize)
	}
	fmt.Printf("%x  %s\n", sha256.Sum256(module), filepath.Base(os.Args[1]))
}

package traffic

import "slices"

// Garble returns a damaged copy of a message. A few such copies are still good requests.
func (g *Generator) Garble(message []byte) []byte {
	message = slices.Clone(message)
	at, noise := g.random.IntN(len(message)), byte(g.random.Uint32())
	switch g.random.IntN(6) {
	case 0:
		return message[:at]
	case 1:
		return slices.Insert(message, at+1, noise)
	case 2:
		return slices.Delete(message, at, at+1)
	case 3:
		message[at] = noise
	case 4:
		message[at] = 0xc0 | noise&0x1f // the tags of wide and foreign types
	case 5:
		for i := range message[at:] {
			message[at+i] = byte(g.random.Uint32())
		}
	}
	return message
}

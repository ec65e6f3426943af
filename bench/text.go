package bench

import (
	"fmt"
	"math/rand/v2"
	"sync"
)

// events returns made-up events in JSON Lines: more than any codec's window, so
// that none finds them repeated. Nobody may change them.
var events = sync.OnceValue(func() []byte {
	const length = 2 << 20
	actions := [...]string{"view", "search", "add-to-cart", "checkout", "login", "logout", "review", "refund"}
	random := rand.New(rand.NewPCG(0, 0))
	var text []byte
	for at := int64(1_735_689_600_000); len(text) < length; at += random.Int64N(20) {
		text = fmt.Appendf(text, `{"time":%d,"id":"%016x%016x","user":%d,"action":%q,"item":%d,"amount":%.2f}`+"\n",
			at, random.Uint64(), random.Uint64(), random.IntN(1_000_000), actions[random.IntN(len(actions))], random.IntN(50_000), 200*random.Float64())
	}
	return text
})

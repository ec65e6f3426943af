package sender

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/wire"
)

const (
	// inlineSize is the request below which a hand-off to a worker costs more than it gains.
	inlineSize = 8 << 10
	// partSize is how much of a request one worker takes, in whole batches.
	partSize = 128 << 10
	// maxCompressors caps their memory on a machine with very many cores.
	maxCompressors = 16
	// maxAhead bounds the bytes that are compressed before their writers want them.
	maxAhead = 8 << 20
)

// compressors lends out codec state. One is made only when all others are in
// use, so their number follows the real concurrency.
type compressors struct {
	codec   wire.Codec
	level   int
	maxSize int           // of a batch
	slots   chan struct{} // holds a token for each one that is lent
	ahead   atomic.Int64  // see maxAhead

	mu   sync.Mutex
	idle []*wire.Compressor
}

func (p *compressors) init(codec wire.Codec, level, maxSize int) error {
	p.codec, p.level, p.maxSize = codec, level, maxSize
	p.slots = make(chan struct{}, min(runtime.GOMAXPROCS(0), maxCompressors))
	first, err := wire.NewCompressor(codec, level)
	p.idle = append(p.idle, first)
	return err
}

func (p *compressors) take() *wire.Compressor {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		c, _ := wire.NewCompressor(p.codec, p.level) // init has made one with these settings
		return c
	}
	c := p.idle[last]
	p.idle = p.idle[:last]
	return c
}

func (p *compressors) give(c *wire.Compressor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}

// A compression is the work on one request. It starts when the request is
// enqueued, up to maxAhead, so the requests in flight keep several cores busy while
// the writer sends them in order.
//
// Its output lives only until the request is written. A retry compresses again;
// in return, batches that wait for one hold no second copy outside the budget.
type compression struct {
	conn    *conn
	batches []wire.ProduceBatch // not yet handed out
	ahead   int64               // what it counts toward maxAhead
	inline  []wire.ProduceBatch // left to the writer
	workers sync.WaitGroup
	outputs []*[]byte
}

func (c *conn) newCompression(batches []wire.ProduceBatch) *compression {
	job := &compression{conn: c, batches: batches}
	var size int64
	for i := range batches {
		size += int64(batches[i].Batch.Size())
	}
	if c.sender.compressors.ahead.Load()+size <= maxAhead {
		job.count(size)
		job.start()
	}
	return job
}

func (job *compression) count(ahead int64) {
	job.ahead += ahead
	job.conn.compressedAhead.Add(ahead)
	job.conn.sender.compressors.ahead.Add(ahead)
}

func (job *compression) start() {
	c, batches := job.conn, job.batches
	job.batches = nil
	for len(batches) > 0 {
		n, size := 0, 0
		for ; n < len(batches) && size < partSize; n++ {
			size += batches[n].Batch.Size()
		}
		part := batches[:n]
		batches = batches[n:]
		if size < inlineSize {
			job.inline = part
			break
		}
		output := job.newOutput()
		job.workers.Add(1)
		c.busy.Go(func() {
			defer job.workers.Done()
			job.compress(part, output)
		})
	}
}

func (job *compression) newOutput() *[]byte {
	output := job.conn.sender.buffers.get()
	job.outputs = append(job.outputs, output)
	return output
}

// compress does nothing if the connection ends first.
func (job *compression) compress(batches []wire.ProduceBatch, output *[]byte) {
	pool := &job.conn.sender.compressors
	select {
	case pool.slots <- struct{}{}:
	case <-job.conn.ctx.Done():
		return
	}
	compressor := pool.take()
	for i := range batches {
		start := len(*output)
		*output = compressor.Compress(*output, batches[i].Batch)
		// Random data grows a little. A batch that was accepted must still fit.
		if records := (*output)[start:]; wire.BatchOverhead+len(records) <= pool.maxSize {
			batches[i].Compressed = records
		}
	}
	pool.give(compressor)
	<-pool.slots
}

func (job *compression) finish() {
	job.start()
	if job.inline != nil {
		job.compress(job.inline, job.newOutput())
	}
	job.workers.Wait()
}

func (job *compression) release() {
	job.count(-job.ahead)
	for _, output := range job.outputs {
		job.conn.sender.buffers.put(output)
	}
}

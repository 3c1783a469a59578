package edge

import (
	"runtime"
	"sync"
)

const (
	// A write weighs 1, and 1 more for each weightUnitBytes.
	weightUnitBytes = 16 << 10
	// maxWeightPerWorker is how much may be queued for each worker before the pool starts another.
	maxWeightPerWorker = 16
	// After writes of yieldWeight, about 0.2 ms, a worker yields its core. On a busy machine the threads that commit the
	// next record would otherwise wait for its time slice at each hop, and a local reader find its bytes evicted from the cache.
	yieldWeight = 32
)

var maxWorkers = max(1, runtime.GOMAXPROCS(0)-1)

// writerPool runs the writes of caught-up streams on a few goroutines, and never blocks on a socket.
//
// Go polls the network only when it has nothing else to run. If one record started a goroutine for each
// of a thousand streams, the next record's commit would wait behind them at every hop, so the pool leaves
// one core free. Running writes in sequence also lets each stream reuse the previous one's encoded events.
type writerPool struct {
	mu                        sync.Mutex
	queue                     []*writer
	queuedWeight, workerCount int
}

func (p *writerPool) add(w *writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue, p.queuedWeight = append(p.queue, w), p.queuedWeight+w.estimateWeight()
	if p.workerCount < maxWorkers && p.queuedWeight > p.workerCount*maxWeightPerWorker {
		p.workerCount++
		go p.runWorker()
	}
}

// takeNext returns nil, and deregisters the worker, if the queue is empty.
func (p *writerPool) takeNext() *writer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		p.workerCount--
		return nil
	}
	w := p.queue[0]
	p.queue[0], p.queue, p.queuedWeight = nil, p.queue[1:], p.queuedWeight-w.estimateWeight()
	return w
}

func (p *writerPool) runWorker() {
	weightSinceYield := 0
	for w := p.takeNext(); w != nil; w = p.takeNext() {
		weightSinceYield += w.estimateWeight()
		if w.tryWrite() {
			w.notifyDone()
		} else {
			go w.finishBlockedWrite()
		}
		if weightSinceYield >= yieldWeight {
			weightSinceYield = 0
			yieldCore()
		}
	}
}

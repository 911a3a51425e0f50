package main

import (
	"context"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// lane does its work n times, and returns the time spent on the part that counts.
type lane func(n int) time.Duration

// loop is the lane that times all of step.
func loop(step func()) lane {
	return func(n int) time.Duration {
		start := time.Now()
		for range n {
			step()
		}
		return time.Since(start)
	}
}

// batch is how many callees are live before the clock stops to complete them.
const batch = 100

// batched is the lane that times begin, and calls end on its results with the clock stopped.
func batched[T any](begin func() T, end func(T)) lane {
	begun := make([]T, batch)
	return func(n int) (spent time.Duration) {
		for ; n > 0; n -= batch {
			part := begun[:min(n, batch)]
			start := time.Now()
			for i := range part {
				part[i] = begin()
			}
			spent += time.Since(start)
			for _, result := range part {
				end(result)
			}
		}
		return spent
	}
}

// turn is how long a lane runs before the next takes over.
const turn = 40 * time.Millisecond

// race warms the lanes up and runs them in turns, shuffled for each round, so that noise
// falls on all alike. For each lane it returns average of the rounds' nanoseconds a step.
func (b *bench) race(lanes map[string]lane, average func([]float64) float64) map[string]float64 {
	const warmUps = 3
	rounds := max(b.size(25), 5)
	names := slices.Sorted(maps.Keys(lanes))
	steps, samples := map[string]int{}, map[string][]float64{}
	for _, name := range names {
		for steps[name] = 1; lanes[name](steps[name]) < turn/4; {
			steps[name] *= 2
		}
	}
	for round := range warmUps + rounds {
		rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			runtime.GC() // no lane pays for another's garbage
			pprof.Do(context.Background(), pprof.Labels("lane", name), func(context.Context) {
				cost := float64(lanes[name](steps[name])) / float64(steps[name])
				if round < warmUps {
					steps[name] = int(float64(turn)/cost) + 1
				} else {
					samples[name] = append(samples[name], cost)
				}
			})
		}
	}
	costs := map[string]float64{}
	for name, values := range samples {
		costs[name] = average(values)
	}
	return costs
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// mean suits work whose rare, long steps must count.
func mean(values []float64) (total float64) {
	for _, value := range values {
		total += value / float64(len(values))
	}
	return total
}

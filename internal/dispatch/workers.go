package dispatch

import "time"

// workerIdle is about how long a goroutine waits for more work.
const workerIdle = time.Second

// spawn runs a job without the lock. It reuses a goroutine if one is free,
// because growing a new stack through net/http or SQLite costs as much as signing the event.
func (d *dispatcher) spawn(job func()) {
	select {
	case d.jobs <- job:
	default:
		go d.work(job)
	}
}

func (d *dispatcher) work(job func()) {
	job()
	for ticks, worked := time.Tick(workerIdle), false; ; {
		select {
		case job = <-d.jobs:
			job()
			worked = true
		case <-ticks:
			if !worked {
				return
			}
			worked = false
		case <-d.ctx.Done():
			return
		}
	}
}

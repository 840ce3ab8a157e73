package store

import (
	"context"
	"sync"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// A Topic is a kind of change that loops wait for instead of polling.
type Topic string

// Other files add their own topics.
const (
	TopicCatalog Topic = "catalog"
	TopicAlerts  Topic = "alerts"
)

type signals struct {
	mu       sync.Mutex
	watchers map[chan struct{}]Topic
}

// Watch returns a channel that receives after any node signals the topic, until
// ctx ends. Signals that come close together arrive as one.
func (s *Store) Watch(ctx context.Context, topic Topic) <-chan struct{} {
	watcher := make(chan struct{}, 1)
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	if s.signals.watchers == nil {
		s.signals.watchers = map[chan struct{}]Topic{}
	}
	s.signals.watchers[watcher] = topic
	context.AfterFunc(ctx, func() {
		s.signals.mu.Lock()
		defer s.signals.mu.Unlock()
		delete(s.signals.watchers, watcher)
	})
	return watcher
}

func (s *signals) send(topic Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for watcher, watched := range s.watchers {
		if watched == topic {
			nudge(watcher)
		}
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Wake says that a destination's queue was changed by someone other than its dispatcher.
type Wake struct {
	Destination relay.DestinationID
	// From is no later than the due time of any delivery that was added or brought forward.
	From time.Time
	// Reload says that waiting deliveries were changed or taken away.
	Reload bool
}

// A QueueListener hears of committed changes to the queues. Its methods must not block.
type QueueListener interface {
	// Offer hands over a new pending delivery. It comes before that of any later commit,
	// and before any later outcome's Done.
	Offer(delivery *relay.Delivery, event *relay.Event)
	Wake(Wake)
}

// Listen sets the store's one QueueListener.
func (s *Store) Listen(listener QueueListener) { s.queue.Store(&listener) }

func (s *Store) listener() QueueListener {
	if listener := s.queue.Load(); listener != nil {
		return *listener
	}
	return nobody{}
}

type nobody struct{}

func (nobody) Offer(*relay.Delivery, *relay.Event) {}
func (nobody) Wake(Wake)                           {}

type peers struct{ store *Store }

func (p peers) Signal(topic Topic) { p.store.signals.send(topic) }
func (p peers) Wake(w Wake)        { p.store.listener().Wake(w) }

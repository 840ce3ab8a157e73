package control

import (
	"sync"

	"github.com/weirhq/weir/internal/relay"
)

// A quota counts something that each workspace has under way on this node.
type quota struct {
	mu   sync.Mutex
	used map[relay.WorkspaceID]int
}

// add reports false, and counts nothing, if the sum would pass most.
func (q *quota) add(workspace relay.WorkspaceID, n, most int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used[workspace]+n > most {
		return false
	}
	if q.used == nil {
		q.used = map[relay.WorkspaceID]int{}
	}
	q.used[workspace] += n
	return true
}

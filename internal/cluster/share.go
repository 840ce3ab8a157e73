package cluster

import (
	"cmp"
	"slices"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store/postgres"
)

// share returns the destinations that self should have. Every node works out the
// same shares from the same facts. They differ by at most one, and move as few
// destinations as that allows. Those of an owner that is no peer are left out until it frees them.
func share(self postgres.Owner, peers []postgres.Owner, destinations []relay.DestinationID,
	grants map[relay.DestinationID]postgres.Grant,
) []relay.DestinationID {
	owned := map[postgres.Owner][]relay.DestinationID{}
	for _, id := range destinations {
		owned[grants[id].Owner] = append(owned[grants[id].Owner], id)
	}
	free := owned[0]
	total := len(free)
	for _, peer := range peers {
		total += len(owned[peer])
	}
	fullestFirst := slices.SortedStableFunc(slices.Values(peers), func(a, b postgres.Owner) int {
		return cmp.Compare(len(owned[b]), len(owned[a]))
	})
	for rank, peer := range fullestFirst {
		quota := total / len(peers)
		if rank < total%len(peers) {
			quota++
		}
		kept := owned[peer][:min(quota, len(owned[peer]))]
		taken := free[:min(quota-len(kept), len(free))]
		if peer == self {
			return slices.Concat(kept, taken)
		}
		free = free[len(taken):]
	}
	return nil
}

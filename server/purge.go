package server

import (
	"context"

	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/server/internal/query"
)

// purge goes by the accounts as they are now, so that a reload takes the right away
// from open connections too.
func (s *Server) purge(ctx context.Context, user string, order retention.Order) (retention.Plan, error) {
	if !s.access.Load().admins[user] {
		return retention.Plan{}, query.ErrNotAdmin
	}
	order.By = "account " + user
	return s.keeper.Purge(ctx, order)
}

func adminsOf(accounts []Account) map[string]bool {
	admins := map[string]bool{}
	for _, account := range accounts {
		admins[account.Name] = account.Admin
	}
	return admins
}

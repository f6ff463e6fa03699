package replica

import (
	"context"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
)

// Remote lists the binlogs of a server, for reading them in place. It registers no replica there.
func Remote(ctx context.Context, url client.URL, password string) (binlogstore.Remote, error) {
	config := Config{Password: password}.normalized()
	reader := &attempt{ctx: ctx, target: target{url: url, config: config}}
	conn, err := reader.dial(ctx)
	if err != nil {
		return binlogstore.Remote{}, explain(err, url)
	}
	defer conn.Close()
	files, err := listFiles(conn)
	if err != nil {
		return binlogstore.Remote{}, explain(err, url)
	}
	return binlogstore.Remote{Name: url.Address, Files: files, Fetch: reader.fetchAgain}, nil
}

package node

import (
	"context"
	"errors"
	"sync"

	"github.com/binlogd/binlogd/binlogstore"
)

// writes reports whether the node needs its folder's lock.
func (cfg Config) writes() bool {
	return cfg.Source != nil || cfg.Archive.Bucket != "" || cfg.Cold.CompressAfter > 0
}

func (n *Node) checkCold(policy binlogstore.ColdPolicy) error {
	switch {
	case policy.KeepLocal > 0 && n.started.Archive.Bucket == "":
		return errors.New("--keep-local needs --bucket, and adding that takes a restart")
	case policy.CompressAfter > 0 && !n.started.writes():
		return errors.New("without --source or --bucket, turning --compress-after on takes a restart")
	}
	return nil
}

// startCold comes before fetching, and so stops after it, with all that has arrived.
func (n *Node) startCold() {
	if !n.started.writes() {
		return
	}
	n.archive.SetColdPolicy(n.started.Cold)
	if s := n.archive.ColdStatus(); s.Bucket != "" && !s.Uploads {
		n.log.WithField("bucket", s.Bucket).Warn("the archive has a bucket, but without --bucket nothing is uploaded to it")
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var err error
	running.Go(func() { err = n.archive.RunCold(ctx) })
	n.stops = append(n.stops, func() error {
		cancel()
		running.Wait()
		return err
	})
}

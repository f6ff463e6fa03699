package retention

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/status"
)

// A Plan is one purge.
type Plan struct {
	// Files go, oldest first, and KeepFrom is the oldest that stays.
	Files    []binlogstore.FileSize
	KeepFrom string
	// HeldBy are those for whose sake fewer files go than were asked for.
	HeldBy []status.Holder
}

// newPlan purges up to keepFrom, or up to the oldest file that is held.
func newPlan(files []binlogstore.FileSize, keepFrom string, holders []status.Holder) (Plan, error) {
	wanted := slices.IndexFunc(files, func(f binlogstore.FileSize) bool { return f.Name == keepFrom })
	if wanted < 0 {
		return Plan{}, fmt.Errorf("%.200q is %w", keepFrom, binlogstore.ErrNotFound)
	}
	n, held := wanted, holding(holders, files[:wanted])
	if len(held) > 0 {
		n = slices.IndexFunc(files, func(f binlogstore.FileSize) bool { return !isOlder(f.Name, held[0].Needs) })
	}
	return Plan{Files: files[:n], KeepFrom: files[n].Name, HeldBy: held}, nil
}

// planForSize leaves the newest file, however large it is.
func planForSize(files []binlogstore.FileSize, limit int64) Plan {
	if len(files) == 0 {
		return Plan{}
	}
	n := 0
	for total := totalSize(files); total > limit && n < len(files)-1; n++ {
		total -= files[n].Bytes
	}
	return Plan{Files: files[:n], KeepFrom: files[n].Name}
}

func totalSize(files []binlogstore.FileSize) (bytes int64) {
	for _, f := range files {
		bytes += f.Bytes
	}
	return bytes
}

// holding returns those who need any of the archive's oldest files, in their order.
func holding(holders []status.Holder, oldest []binlogstore.FileSize) []status.Holder {
	return slices.DeleteFunc(slices.Clone(holders), func(h status.Holder) bool {
		return len(oldest) == 0 || isOlder(oldest[len(oldest)-1].Name, h.Needs)
	})
}

func isOlder(file, than string) bool { return numberOf(file) < numberOf(than) }

func numberOf(file string) uint64 {
	number, _ := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 64) // an archive of ours has numbered files only
	return number
}

// An Order is an operator's wish to purge. It has either a file or a time.
type Order struct {
	// KeepFrom is the oldest file to keep. With Since, the files that were last in
	// use before then go.
	KeepFrom string
	Since    time.Time
	// ConnectedOnly spares nothing for replicas that are only remembered.
	ConnectedOnly bool
	// DryRun deletes nothing.
	DryRun bool
	// By names who asks, for the log.
	By string
}

// Purge carries out an order as far as the holders allow. After an error, the plan
// lists the files that are gone all the same.
func (k *Keeper) Purge(ctx context.Context, order Order) (plan Plan, err error) {
	if !k.archive.Owned() {
		return Plan{}, binlogstore.ErrNotOwned
	}
	k.purging.Lock()
	defer k.purging.Unlock()
	if !order.Since.IsZero() {
		if order.KeepFrom, err = k.archive.OldestSince(ctx, order.Since); err != nil {
			return Plan{}, err
		}
	}
	all := k.holders(k.currentPolicy())
	spared := slices.DeleteFunc(slices.Clone(all), func(h status.Holder) bool { return order.ConnectedOnly && !h.Connected })
	if plan, err = newPlan(k.archive.FileSizes(), order.KeepFrom, spared); err != nil || order.DryRun {
		return plan, err
	}
	plan.Files, err = k.purge(ctx, plan, order.By)
	for _, holder := range holding(all, plan.Files) {
		k.log.WithFields(logrus.Fields{"by": order.By, "reader": holder.String()}).Warn("purged what a replica that is away still needs")
	}
	return plan, err
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/tool/verify"
	"github.com/binlogd/binlogd/protocol/gtid"
)

func newLsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls DIR",
		Short: "List the files, with their sizes, times, GTIDs, origins and gaps",
		Args:  oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			return readArchive(cmd, args[0], func(archive *binlogstore.Archive) error {
				files, err := archive.Files(cmd.Context())
				if err != nil {
					return err
				}
				if asJSON {
					return printFilesAsJSON(cmd.OutOrStdout(), files)
				}
				return printFiles(cmd.OutOrStdout(), files)
			})
		},
	}
	config.BindJSON(cmd.Flags(), &asJSON)
	bindArchive(cmd.Flags())
	return cmd
}

type fileReport struct {
	Name          string             `json:"name"`
	Bytes         int64              `json:"bytes"`
	StoredBytes   int64              `json:"stored_bytes"`
	TornBytes     int64              `json:"torn_bytes"`
	ServerVersion string             `json:"server_version"`
	Transactions  int64              `json:"transactions"`
	Earliest      time.Time          `json:"earliest,omitzero"`
	Latest        time.Time          `json:"latest,omitzero"`
	PreviousGTIDs gtid.Set           `json:"previous_gtids"`
	GTIDs         gtid.Set           `json:"gtids"`
	Origin        binlogstore.Source `json:"origin,omitzero"`
	OriginFile    string             `json:"origin_file,omitempty"`
	Problems      []status.Problem   `json:"problems"`
}

func printFilesAsJSON(out io.Writer, files []binlogstore.FileInfo) error {
	for _, f := range files {
		err := printJSON(out, fileReport{
			Name: f.Name, Bytes: f.Bytes, StoredBytes: f.StoredBytes, TornBytes: f.TornBytes,
			ServerVersion: f.ServerVersion, Transactions: f.Transactions,
			Earliest: f.Earliest.Local(), Latest: f.Latest.Local(), PreviousGTIDs: f.Previous, GTIDs: f.GTIDs,
			Origin: f.Origin, OriginFile: f.OriginFile, Problems: status.Problems(f.Problems),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// printFiles prints problems below the table, where a long list cannot hide them.
func printFiles(out io.Writer, files []binlogstore.FileInfo) error {
	fetched := slices.ContainsFunc(files, func(f binlogstore.FileInfo) bool { return f.Origin.Address != "" })
	originCell := func(text string) string {
		if !fetched {
			return ""
		}
		return printable.Line(cmp.Or(text, "-")) + "\t"
	}
	rows := []string{"FILE\tSIZE\tTRANSACTIONS\tEARLIEST\tLATEST\t" + originCell("ORIGIN") + "GTIDS"}
	var notes []string
	for _, f := range files {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s%s",
			printable.Line(f.Name), humanize.Bytes(uint64(f.Bytes)), f.Transactions,
			timeCell(f.Earliest), timeCell(f.Latest), originCell(describeOrigin(f)), cmp.Or(f.GTIDs.String(), "-")))
		for _, problem := range status.Problems(f.Problems) {
			notes = append(notes, problem.String())
		}
		if f.TornBytes > 0 {
			notes = append(notes, verify.TornNote(f))
		}
	}
	if len(notes) > 0 {
		rows = append(append(rows, ""), notes...)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

// describeOrigin returns the source's address and, for a rewritten file, its original name and server id.
func describeOrigin(f binlogstore.FileInfo) string {
	if f.OriginFile == "" {
		return f.Origin.Address
	}
	return fmt.Sprintf("%s (%s of server %d)", f.Origin.Address, f.OriginFile, f.Origin.ServerID)
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return point.FormatTime(t.Local().Truncate(time.Second))
}

// Package compressor replaces closed binlogs with seekable zstd or age copies, which it first reads back.
package compressor

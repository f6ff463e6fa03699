# The image's defaults. Override them with flags or BINLOGD_* variables, or mount a file over this one.

# A container's loopback cannot be reached through a published port.
listen: :3307

# The status pages have no password by default, so they stay inside until BINLOGD_HTTP says :9307.
http: 127.0.0.1:9307

# Prometheus alert rules. They expect binlogd's scrape job to be named "binlogd".
groups:
  - name: binlogd
    rules:
      - alert: BinlogdDown
        expr: up{job="binlogd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: BinlogdFetchingStopped
        expr: binlogd_source_state{state="stopped"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} fetches nothing until an operator acts; binlogd status says what to do"
      - alert: BinlogdNotFetching
        expr: binlogd_source_state{state="streaming"} == 0 unless ignoring(state) binlogd_source_state{state="stopped"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} has not been streaming from its source for two minutes"
      - alert: BinlogdHistoryBroken
        expr: binlogd_archive_problems{kind=~"gap|damage"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The archive of {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} has {{ $labels.kind }}; repair it with binlogd import while a good copy exists"
      - alert: BinlogdDiskFilling
        expr: >
          predict_linear(binlogd_disk_free_bytes[1h], 6 * 3600) < 0
          and binlogd_disk_free_bytes < 0.25 * binlogd_disk_size_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} will be full within six hours"
      - alert: BinlogdDegraded
        expr: binlogd_verdict{verdict="degraded"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} is degraded; binlogd status says why"
      - alert: BinlogdDataAtRisk
        expr: binlogd_condition{kind=~"multiple_primaries|history_lost|orphans|not_running"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} reports {{ $labels.kind }}; binlogd status has the details"
      - alert: BinlogdSettingsNotInForce
        expr: binlogd_condition{kind=~"reload_failed|replay_unresolved|failover_unavailable"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} reports {{ $labels.kind }}; binlogd status has the details"
      - alert: BinlogdBehindItsSource
        expr: binlogd_source_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} is more than a minute behind its source"
      - alert: BinlogdSourceFlapping
        expr: increase(binlogd_source_reconnects_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} keeps losing its source"
      - alert: BinlogdReaderBehind
        # An account with a delay or a speed lags by design.
        expr: >
          binlogd_reader_max_lag_seconds > 300
          unless ignoring(state) max_over_time(binlogd_readers{state="held"}[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A reader of {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} with the account {{ $labels.account }} is more than five minutes behind"
      - alert: BinlogdReplicaGone
        # Only readers that stayed for an hour count, so that a passing mysqlbinlog is not missed.
        expr: >
          sum without(state) (binlogd_readers)
          < max_over_time(min_over_time(sum without(state) (binlogd_readers)[1h:1m])[12h:5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} has fewer readers with the account {{ $labels.account }} than it had; see whether a replica has stopped"
      - alert: BinlogdReplicaRefused
        expr: increase(binlogd_incidents_total{kind="refused"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} has refused a replica; binlogd status says which, and why"
      - alert: BinlogdPurgedWhatAReplicaNeeds
        expr: increase(binlogd_retention_overruns_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "--max-size on {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} has purged files that a replica still needs"
      - alert: BinlogdBucketBehind
        expr: binlogd_bucket_lag_seconds > 300 and binlogd_bucket_lag_bytes > 0 or binlogd_cold_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} is not keeping up with compression or its bucket; binlogd status says why"
      - alert: BinlogdCertificateExpiring
        expr: binlogd_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate for {{ $labels.use }} of {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} expires within two weeks; renew it and send SIGHUP"
      - alert: BinlogdVersionsDiffer
        # A day is long enough for a rolling upgrade.
        expr: count by (job) (count by (job, version) (binlogd_build_info)) > 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "The job {{ $labels.job }} has run several versions of binlogd for a day; finish the upgrade"
      - alert: BinlogdSourceMisconfigured
        expr: binlogd_source_problems > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "A setting of the source of {{ $labels.instance }}{{ with $labels.archive }}/{{ . }}{{ end }} costs a feature; binlogd doctor says how to fix it"

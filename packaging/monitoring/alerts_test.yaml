# For `promtool test rules`: each alert fires for the instance "bad", and for no other.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="binlogd",instance="bad"}', values: 0x30}
      - {series: 'up{job="binlogd",instance="good"}', values: 1x30}
    alert_rule_test:
      - alertname: BinlogdDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, job: binlogd}
            exp_annotations: {summary: "bad does not answer"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_source_state{instance="bad",state="stopped"}', values: 1x30}
      - {series: 'binlogd_source_state{instance="good",state="stopped"}', values: 0x30}
    alert_rule_test:
      - alertname: BinlogdFetchingStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, state: stopped}
            exp_annotations: {summary: "bad fetches nothing until an operator acts; binlogd status says what to do"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_source_state{instance="bad",state="streaming"}', values: 0x30}
      - {series: 'binlogd_source_state{instance="bad",state="stopped"}', values: 0x30}
      - {series: 'binlogd_source_state{instance="stopped",state="streaming"}', values: 0x30}
      - {series: 'binlogd_source_state{instance="stopped",state="stopped"}', values: 1x30}
    alert_rule_test:
      - alertname: BinlogdNotFetching
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, state: streaming}
            exp_annotations: {summary: "bad has not been streaming from its source for two minutes"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_archive_problems{instance="bad",kind="gap"}', values: 1x30}
      - {series: 'binlogd_archive_problems{instance="good",kind="accepted_gap"}', values: 1x30}
    alert_rule_test:
      - alertname: BinlogdHistoryBroken
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, kind: gap}
            exp_annotations: {summary: "The archive of bad has gap; repair it with binlogd import while a good copy exists"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_disk_free_bytes{instance="bad"}', values: 200-1x30}
      - {series: 'binlogd_disk_size_bytes{instance="bad"}', values: 1000x30}
      - {series: 'binlogd_disk_free_bytes{instance="good"}', values: 200x30}
      - {series: 'binlogd_disk_size_bytes{instance="good"}', values: 1000x30}
    alert_rule_test:
      - alertname: BinlogdDiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "The disk of bad will be full within six hours"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_verdict{instance="bad",verdict="degraded"}', values: 1x30}
      - {series: 'binlogd_verdict{instance="good",verdict="healthy"}', values: 1x30}
    alert_rule_test:
      - alertname: BinlogdDegraded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, verdict: degraded}
            exp_annotations: {summary: "bad is degraded; binlogd status says why"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_source_lag_seconds{instance="bad"}', values: 90x30}
      - {series: 'binlogd_source_lag_seconds{instance="good"}', values: 2x30}
    alert_rule_test:
      - alertname: BinlogdBehindItsSource
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "bad is more than a minute behind its source"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_source_reconnects_total{instance="bad"}', values: 0+1x30}
      - {series: 'binlogd_source_reconnects_total{instance="good"}', values: 9x30}
    alert_rule_test:
      - alertname: BinlogdSourceFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "bad keeps losing its source"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_reader_max_lag_seconds{instance="bad",account="repl"}', values: 600x30}
      - {series: 'binlogd_reader_max_lag_seconds{instance="bad",account="delayed"}', values: 3600x30}
      - {series: 'binlogd_readers{instance="bad",account="delayed",state="held"}', values: 1x30}
    alert_rule_test:
      - alertname: BinlogdReaderBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, account: repl}
            exp_annotations: {summary: "A reader of bad with the account repl is more than five minutes behind"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_incidents_total{instance="bad",kind="refused"}', values: 0x24 1x5}
      - {series: 'binlogd_incidents_total{instance="good",kind="dropped"}', values: 0+1x30}
    alert_rule_test:
      - alertname: BinlogdReplicaRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, kind: refused}
            exp_annotations: {summary: "bad has refused a replica; binlogd status says which, and why"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_retention_overruns_total{instance="bad"}', values: 0x24 1x5}
      - {series: 'binlogd_retention_overruns_total{instance="good"}', values: 0x30}
    alert_rule_test:
      - alertname: BinlogdPurgedWhatAReplicaNeeds
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "--max-size on bad has purged files that a replica still needs"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_bucket_lag_seconds{instance="bad"}', values: 0+60x30}
      - {series: 'binlogd_bucket_lag_bytes{instance="bad"}', values: 1000x30}
      - {series: 'binlogd_bucket_lag_seconds{instance="good"}', values: 2x30}
      - {series: 'binlogd_bucket_lag_bytes{instance="good"}', values: 1000x30}
      - {series: 'binlogd_cold_failing{instance="good"}', values: 0x30}
    alert_rule_test:
      - alertname: BinlogdBucketBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "bad is not keeping up with compression or its bucket; binlogd status says why"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_readers{instance="bad",account="repl",state="caught_up"}', values: 2x90 1x150}
      - {series: 'binlogd_readers{instance="good",account="repl",state="caught_up"}', values: 2x70 3x20 1x150}
      - {series: 'binlogd_readers{instance="good",account="repl",state="behind"}', values: 0x91 1x150}
    alert_rule_test:
      - alertname: BinlogdReplicaGone
        eval_time: 4h
        exp_alerts:
          - exp_labels: {instance: bad, account: repl, severity: warning}
            exp_annotations: {summary: "bad has fewer readers with the account repl than it had; see whether a replica has stopped"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_condition{instance="bad",kind="history_lost"}', values: 1x30}
      - {series: 'binlogd_condition{instance="bad",kind="reload_failed"}', values: 1x30}
      - {series: 'binlogd_condition{instance="good",kind="history_lost"}', values: 0x30}
      - {series: 'binlogd_condition{instance="good",kind="reload_failed"}', values: 0x30}
    alert_rule_test:
      - alertname: BinlogdDataAtRisk
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, kind: history_lost}
            exp_annotations: {summary: "bad reports history_lost; binlogd status has the details"}
      - alertname: BinlogdSettingsNotInForce
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, kind: reload_failed}
            exp_annotations: {summary: "bad reports reload_failed; binlogd status has the details"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_certificate_expiry_timestamp_seconds{instance="bad",archive="shop",use="replicas"}', values: 86400x30}
      - {series: 'binlogd_certificate_expiry_timestamp_seconds{instance="good",use="replicas"}', values: 8640000x30}
    alert_rule_test:
      - alertname: BinlogdCertificateExpiring
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, archive: shop, severity: warning, use: replicas}
            exp_annotations: {summary: "The certificate for replicas of bad/shop expires within two weeks; renew it and send SIGHUP"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_build_info{job="bad",instance="a",version="v1"}', values: 1x1500}
      - {series: 'binlogd_build_info{job="bad",instance="b",version="v2"}', values: 1x1500}
      - {series: 'binlogd_build_info{job="good",instance="c",version="v2"}', values: 1x1500}
      - {series: 'binlogd_build_info{job="good",instance="d",version="v2"}', values: 1x1500}
    alert_rule_test:
      - alertname: BinlogdVersionsDiffer
        eval_time: 1450m
        exp_alerts:
          - exp_labels: {job: bad, severity: info}
            exp_annotations: {summary: "The job bad has run several versions of binlogd for a day; finish the upgrade"}
  - interval: 1m
    input_series:
      - {series: 'binlogd_source_problems{instance="bad"}', values: 2x90}
      - {series: 'binlogd_source_problems{instance="good"}', values: 0x90}
    alert_rule_test:
      - alertname: BinlogdSourceMisconfigured
        eval_time: 90m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations: {summary: "A setting of the source of bad costs a feature; binlogd doctor says how to fix it"}

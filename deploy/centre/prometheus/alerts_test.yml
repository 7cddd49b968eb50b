# Tests that each alert stays quiet when it should and fires when it should. Run `promtool test rules alerts_test.yml`.
rule_files: [alerts.yml]
tests:
  - name: a standby does not count as a dispatcher
    interval: 1m
    input_series:
      - {series: 'muster_dispatcher_leading{instance="a"}', values: 1x10 0x10}
      - {series: 'muster_dispatcher_leading{instance="b"}', values: 0x21}
    alert_rule_test:
      - {alertname: NoDispatcher, eval_time: 12m}
      - alertname: NoDispatcher
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No dispatcher is in charge, so no server is being checked.
              runbook: docs/runbook.md#nodispatcher

  - name: a restart is not silence, and a silent region has no backlog
    interval: 1m
    input_series:
      - {series: 'muster_workers{region="eu"}', values: 1 0 0 1x30}
      - {series: 'muster_workers{region="us"}', values: 1x5 0x30}
      - {series: 'muster_refusing_workers{region="eu"}', values: 0 1 1 0x30}
      - {series: 'muster_refusing_workers{region="us"}', values: 0x5 1x30}
      - {series: 'muster_oldest_batch_age_seconds{region="eu"}', values: 0 60 120 2x9 40+20x20}
      - {series: 'muster_oldest_batch_age_seconds{region="us"}', values: 0x5 60+60x30}
    alert_rule_test:
      - {alertname: RegionSilent, eval_time: 9m}
      - {alertname: WorkersRefusing, eval_time: 15m}
      - {alertname: BacklogGrowing, eval_time: 15m}
      - alertname: RegionSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: page, region: us}
            exp_annotations:
              summary: Region us has no working worker, so it makes no checks.
              runbook: docs/runbook.md#regionsilent
      - alertname: WorkersRefusing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: ticket, region: us}
            exp_annotations:
              summary: Workers in us refuse to work, because their release does not match the centre's.
              runbook: docs/runbook.md#workersrefusing
      - alertname: BacklogGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, region: eu}
            exp_annotations:
              summary: The workers in eu cannot keep up, so checks are waiting in the queue.
              runbook: docs/runbook.md#backloggrowing

  - name: a handful of checks may lack half, but not all
    interval: 1m
    input_series:
      - {series: 'muster_round_coverage_ratio{region="eu"}', values: 0.8x10 0.5x10 1x10}
      - {series: 'muster_round_planned_checks{region="eu"}', values: 1000x21}
      - {series: 'muster_round_coverage_ratio{region="us"}', values: 0.5x21 0x10}
      - {series: 'muster_round_planned_checks{region="us"}', values: 4x32}
      - {series: 'muster_round_discounted{region="eu"}', values: 0x21}
      - {series: 'muster_round_discounted{region="us"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: CoverageLow, eval_time: 10m}
      - {alertname: RoundDiscounted, eval_time: 10m}
      - alertname: CoverageLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, region: eu}
            exp_annotations:
              summary: Only 50% of the checks planned for eu gave a result in the last round.
              runbook: docs/runbook.md#coveragelow
      - alertname: CoverageLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, region: us}
            exp_annotations:
              summary: Only 0% of the checks planned for us gave a result in the last round.
              runbook: docs/runbook.md#coveragelow
      - alertname: RoundDiscounted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: ticket, region: us}
            exp_annotations:
              summary: The last round of checks from us was left out of the figures. `muster rounds list` says why.
              runbook: docs/runbook.md#rounddiscounted

  - name: a spool that empties is fine, and one that is full still fires
    interval: 1m
    input_series:
      - {series: 'muster_spool_bytes{job="workers", region="eu"}', values: 0 5 9 0x30}
      - {series: 'muster_spool_bytes{job="workers", region="us"}', values: 0x4 10+10x5 60x25}
      - {series: 'muster_spool_bytes{job="dispatcher"}', values: 0x4 10+10x30}
      - {series: 'muster_lost_rows_total{job="workers", region="us"}', values: 0x15 100+100x10}
    alert_rule_test:
      - {alertname: SpoolGrowing, eval_time: 12m}
      - {alertname: RowsLost, eval_time: 12m}
      - alertname: SpoolGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, job: workers, region: us}
            exp_annotations:
              summary: Results from us are waiting on disk, because ClickHouse is not accepting them.
              runbook: docs/runbook.md#spoolgrowing
          - exp_labels: {severity: page, job: dispatcher}
            exp_annotations:
              summary: Results from dispatcher are waiting on disk, because ClickHouse is not accepting them.
              runbook: docs/runbook.md#spoolgrowing
      - alertname: RowsLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, job: workers, region: us}
            exp_annotations:
              summary: Results from us were dropped, because there was no room to keep them until ClickHouse accepts them.
              runbook: docs/runbook.md#rowslost

  - name: one file that is set aside is enough
    interval: 1m
    input_series:
      - {series: 'muster_spool_set_aside_files{job="dispatcher"}', values: 0x5 1x5}
    alert_rule_test:
      - {alertname: RowsSetAside, eval_time: 4m}
      - alertname: RowsSetAside
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: ticket, job: dispatcher}
            exp_annotations:
              summary: Some results from dispatcher cannot be stored in ClickHouse, and their files were set aside.
              runbook: docs/runbook.md#rowssetaside

  - name: work that stops while its role lives
    interval: 1m
    input_series:
      - {series: muster_analysis_timestamp_seconds, values: 0+60x60 3600x150}
      - {series: muster_export_timestamp_seconds, values: 0+60x60 3600x150}
    alert_rule_test:
      - {alertname: AnalyticsStale, eval_time: 80m}
      - {alertname: ExportStale, eval_time: 170m}
      - alertname: AnalyticsStale
        eval_time: 90m
        exp_alerts: &analytics
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Analytics is not updating the uptime figures.
              runbook: docs/runbook.md#analyticsstale
      - alertname: ExportStale
        eval_time: 190m
        exp_alerts: &export
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Analytics is not updating the daily export.
              runbook: docs/runbook.md#exportstale

  - name: a role that is gone
    interval: 1m
    input_series: []
    alert_rule_test:
      - {alertname: AnalyticsStale, eval_time: 11m, exp_alerts: *analytics}
      - {alertname: ExportStale, eval_time: 61m, exp_alerts: *export}

  - name: only a registry is expected to be synced
    interval: 1m
    input_series:
      - {series: 'muster_sync_timestamp_seconds{kind="file"}', values: -1000000x80}
      - {series: 'muster_sync_timestamp_seconds{kind="registry"}', values: -172200x80}
    alert_rule_test:
      - {alertname: SyncStale, eval_time: 69m}
      - alertname: SyncStale
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A registry's list of servers has not been read for two days, so new servers are missed.
              runbook: docs/runbook.md#syncstale

  - name: a watch that is over its limit, or cannot be read
    interval: 1m
    input_series:
      - {series: muster_analysis_timestamp_seconds, values: 0+60x90}
      - {series: muster_watch_series, values: 70x20 77x20 70x50}
      - {series: muster_watch_limit, values: 70x60 stale}
      - {series: muster_watch_unmatched_entries, values: 1x10 0x10 1x70}
    alert_rule_test:
      - {alertname: WatchStopped, eval_time: 20m}
      - alertname: WatchStopped
        eval_time: 35m
        exp_alerts: &watch
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The watched servers have no metrics, so their outages would raise no alert.
              runbook: docs/runbook.md#watchstopped
      - {alertname: WatchStopped, eval_time: 60m}
      - {alertname: WatchStopped, eval_time: 75m, exp_alerts: *watch}
      - {alertname: WatchUnmatched, eval_time: 70m}
      - alertname: WatchUnmatched
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: An entry in MUSTER_WATCH matches no server that Muster checks.
              runbook: docs/runbook.md#watchunmatched

  - name: two rounds in which nothing can be reached page as an outage does
    interval: 1m
    input_series:
      - {series: 'muster_unreachable_rounds{job="analytics"}', values: 0 1 2 0}
      - {series: 'muster_endpoint_stale{job="analytics", url="a", team="x"}', values: 0x3}
    alert_rule_test:
      - {alertname: NothingMeasured, eval_time: 1m}
      - {alertname: ServerUnreachable, eval_time: 1m}
      - alertname: NothingMeasured
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No server is measured, because the checks of every region are left out of the figures. `muster status` says why.
              runbook: docs/runbook.md#nothingmeasured
      - alertname: ServerUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page, url: a, team: x}
            exp_annotations:
              summary: "a may be down: the checks of every region are left out of the figures, so Muster cannot tell."
              runbook: docs/runbook.md#serverunreachable
      - {alertname: NothingMeasured, eval_time: 3m}
      - {alertname: ServerUnreachable, eval_time: 3m}

  - name: one failed round is no outage, and a restart of analytics is no recovery
    interval: 1m
    input_series:
      - {series: 'muster_endpoint_failed_rounds{job="analytics", url="a", team="x"}', values: 0 1 2 stale _ 2 0}
      - {series: 'muster_endpoint_stale{job="analytics", url="a", team="x"}', values: 0 1x10 0 1x40}
    alert_rule_test:
      - {alertname: ServerDown, eval_time: 1m}
      - alertname: ServerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, url: a, team: x}
            exp_annotations:
              summary: a has failed 2 rounds of checks in a row.
              runbook: docs/runbook.md#serverdown
      - {alertname: ServerDown, eval_time: 6m}
      - {alertname: ServerUnmeasured, eval_time: 35m}
      - alertname: ServerUnmeasured
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: ticket, url: a, team: x}
            exp_annotations:
              summary: Muster has not been able to measure a lately, so an outage would go unnoticed.
              runbook: docs/runbook.md#serverunmeasured

  - name: no alert about a server fires during its maintenance, and another server's still do
    interval: 1m
    input_series:
      - {series: 'muster_endpoint_maintenance{job="analytics", url="a"}', values: 1x20 stale _ 1x17 0x5}
      - {series: 'muster_endpoint_failed_rounds{url="a"}', values: 2x45}
      - {series: 'muster_endpoint_failed_rounds{url="b"}', values: 2x10 0x35}
      - {series: 'muster_endpoint_stale{url="a"}', values: 1x45}
      - {series: 'muster_unreachable_rounds', values: 2x45}
      - {series: 'muster_endpoint_login_failing_clients{url="a"}', values: 2x45}
      - {series: 'muster_endpoint_certificate_expiry_timestamp_seconds{url="a"}', values: 600x45}
      - {series: 'muster_endpoint_tools_changed_timestamp_seconds{url="a"}', values: 60x45}
    alert_rule_test:
      - alertname: ServerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, url: b}
            exp_annotations:
              summary: b has failed 2 rounds of checks in a row.
              runbook: docs/runbook.md#serverdown
      - {alertname: ServerDown, eval_time: 22m}
      - {alertname: ServerUnreachable, eval_time: 35m}
      - {alertname: ServerUnmeasured, eval_time: 35m}
      - {alertname: LoginBroken, eval_time: 35m}
      - {alertname: CertificateExpiring, eval_time: 35m}
      - {alertname: ToolsChanged, eval_time: 35m}
      - alertname: ServerDown
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: page, url: a}
            exp_annotations:
              summary: a has failed 2 rounds of checks in a row.
              runbook: docs/runbook.md#serverdown

  - name: a login breaks, and is mended
    interval: 1m
    input_series:
      - {series: 'muster_endpoint_login_failing_clients{url="a"}', values: _x3 2x3}
    alert_rule_test:
      - {alertname: LoginBroken, eval_time: 1m}
      - alertname: LoginBroken
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, url: a}
            exp_annotations:
              summary: The login of a is broken for 2 of the 4 official clients.
              runbook: docs/runbook.md#loginbroken
      - {alertname: LoginBroken, eval_time: 15m}

  - name: a certificate comes within 14 days, and is renewed
    interval: 1m
    input_series:
      - {series: 'muster_endpoint_certificate_expiry_timestamp_seconds{url="a"}', values: 1209900x10 9000000x5}
    alert_rule_test:
      - {alertname: CertificateExpiring, eval_time: 4m}
      - alertname: CertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: ticket, url: a}
            exp_annotations:
              summary: The certificate of a expires at 1970-01-15 00:05:00 +0000 UTC.
              runbook: docs/runbook.md#certificateexpiring
      - {alertname: CertificateExpiring, eval_time: 12m}

  - name: an old change of tools is no news, and one that is analysed two hours late is
    interval: 1m
    input_series:
      - {series: 'muster_endpoint_tools_changed_timestamp_seconds{url="a"}', values: -90000x129 600x70}
    alert_rule_test:
      - {alertname: ToolsChanged, eval_time: 5m}
      - alertname: ToolsChanged
        eval_time: 135m
        exp_alerts:
          - exp_labels: {severity: ticket, url: a}
            exp_annotations:
              summary: The tools of a have changed.
              runbook: docs/runbook.md#toolschanged
      - {alertname: ToolsChanged, eval_time: 195m}

# Alert rules for the metrics of `pbslife serve`. List this file under rule_files in prometheus.yml, and
# name the scrape job `pbslife`. The limits are a start: set them to what is unusual at your site.
groups:
  - name: pbslife
    rules:
      - alert: PbslifeUnreachable
        expr: up{job="pbslife"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "pbslife serve at {{ $labels.instance }} does not answer, so no other alert here can fire."
      - alert: PbslifeCollectorBehind
        expr: pbslife_collector_lag_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The collector of {{ $labels.cluster }} is {{ $value | humanizeDuration }} behind. Run pbslife doctor."
      - alert: PbslifeEventsLost
        expr: increase(pbslife_events_lost_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} lost events in the last hour. pbslife doctor says where."
      - alert: PbslifeSubscriberBehind
        expr: pbslife_subscriber_lag_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The subscriber {{ $labels.subscriber }} is {{ $value | humanizeDuration }} behind."
      - alert: PbsHookFailing
        expr: increase(pbslife_hook_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The hook {{ $labels.hook }} fails on {{ $labels.cluster }}. Run pbslife hooks status."
      - alert: PbsNodesDown
        expr: pbslife_nodes{state="down"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has nodes down that nobody has taken offline ({{ $value }}). Run pbslife nodes --state down."
      - alert: PbsLowAvailability
        expr: sum by (cluster) (pbslife_cpus{use="down"}) / sum by (cluster) (pbslife_cpus) > 0.1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cpus of {{ $labels.cluster }} are down or offline."
      - alert: PbsIdleWhileJobsWait
        expr: >-
          sum by (cluster) (pbslife_cpus{use="idle"}) / sum by (cluster) (pbslife_cpus) > 0.5
          and on (cluster) sum by (cluster) (pbslife_jobs{state="queued", queue!="reservation"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.cluster }} is idle while jobs wait. Is the scheduler running?"
      - alert: PbsLongWait
        expr: pbslife_oldest_queued_job_seconds{queue!="reservation"} > 3 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "A job in {{ $labels.queue }} on {{ $labels.cluster }} is still queued after {{ $value | humanizeDuration }}."

# The first two compare the last half hour with the day that ended two hours ago,
# so that a fault does not at once become its own baseline. Both ignore a route
# with fewer than 50 requests in that half hour.
groups:
  - name: preface
    rules:
      - alert: PrefaceStableShareFell
        expr: |
          sum by (job, route) (rate(preface_prefix_stable_bytes_total[1d] offset 2h))
            / sum by (job, route) (rate(preface_prefix_bytes_total[1d] offset 2h))
          - sum by (job, route) (rate(preface_prefix_stable_bytes_total[30m]))
            / sum by (job, route) (rate(preface_prefix_bytes_total[30m]))
          > 0.2
          and sum by (job, route) (increase(preface_prompt_bytes_count{layer="total"}[30m])) >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Much less of route {{ $labels.route }}'s prompts can be cached than before.
          description: See which cause rose in preface_prefix_breaks_total.

      # Only the operator's layers: the client's grow with every conversation.
      - alert: PrefacePromptGrew
        expr: |
          sum by (job, route) (rate(preface_prompt_tokens_sum{layer!~"total|messages|tool_definitions|client|markers"}[30m]))
            / sum by (job, route) (rate(preface_prompt_tokens_count{layer="total"}[30m]))
          > 100 + 1.25 * sum by (job, route) (rate(preface_prompt_tokens_sum{layer!~"total|messages|tool_definitions|client|markers"}[1d] offset 2h))
            / sum by (job, route) (rate(preface_prompt_tokens_count{layer="total"}[1d] offset 2h))
          and sum by (job, route) (increase(preface_prompt_bytes_count{layer="total"}[30m])) >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: preface adds much more to route {{ $labels.route }}'s prompts than before.
          description: See which layer rose in preface_prompt_tokens.

      - alert: PrefaceReloadFailed
        expr: preface_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config, and will not start with it."
          description: The last good config is in use. The log names the mistake.

      - alert: PrefaceStoreDown
        expr: preface_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store."
          description: Requests get the prompt, but may lack memory and earlier notes.

      # A store that fails now and then is never down for long enough to fire the last rule.
      - alert: PrefaceStoreFailing
        expr: |
          sum by (job, route) (rate(preface_store_errors_total[5m]))
            / sum by (job, route) (rate(preface_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Route {{ $labels.route }} has a store error for more than one request in twenty.
          description: The log gives the errors.

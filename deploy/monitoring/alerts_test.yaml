# promtool test rules deploy/monitoring/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a fall in the stable share fires, unless it is small, old or on a quiet route
    interval: 1m
    input_series:
      - {series: 'preface_prefix_bytes_total{route="fell"}', values: 0+1000x300}
      - {series: 'preface_prefix_stable_bytes_total{route="fell"}', values: 0+900x239 216000+400x60}
      - {series: 'preface_prompt_bytes_count{route="fell",layer="total"}', values: 0+10x300}
      - {series: 'preface_prefix_bytes_total{route="dipped"}', values: 0+1000x300}
      - {series: 'preface_prefix_stable_bytes_total{route="dipped"}', values: 0+900x239 216000+800x60}
      - {series: 'preface_prompt_bytes_count{route="dipped",layer="total"}', values: 0+10x300}
      - {series: 'preface_prefix_bytes_total{route="always low"}', values: 0+1000x300}
      - {series: 'preface_prefix_stable_bytes_total{route="always low"}', values: 0+100x300}
      - {series: 'preface_prompt_bytes_count{route="always low",layer="total"}', values: 0+10x300}
      - {series: 'preface_prefix_bytes_total{route="quiet"}', values: 0+1000x300}
      - {series: 'preface_prefix_stable_bytes_total{route="quiet"}', values: 0+900x239 216000+400x60}
      - {series: 'preface_prompt_bytes_count{route="quiet",layer="total"}', values: 0+1x300}
    alert_rule_test:
      - {alertname: PrefaceStableShareFell, eval_time: 260m}
      - alertname: PrefaceStableShareFell
        eval_time: 280m
        exp_alerts:
          - exp_labels: {route: fell, severity: warning}
            exp_annotations:
              summary: Much less of route fell's prompts can be cached than before.
              description: See which cause rose in preface_prefix_breaks_total.

  - name: growth fires for the operator's layers, not for longer conversations or a few tokens
    interval: 1m
    input_series:
      - {series: 'preface_prompt_tokens_sum{route="grew",layer="role"}', values: 0+5000x239 1200000+12000x60}
      - {series: 'preface_prompt_tokens_count{route="grew",layer="total"}', values: 0+10x300}
      - {series: 'preface_prompt_bytes_count{route="grew",layer="total"}', values: 0+10x300}
      - {series: 'preface_prompt_tokens_sum{route="chatty",layer="role"}', values: 0+5000x300}
      - {series: 'preface_prompt_tokens_sum{route="chatty",layer="messages"}', values: 0+5000x239 1200000+90000x60}
      - {series: 'preface_prompt_tokens_count{route="chatty",layer="total"}', values: 0+10x300}
      - {series: 'preface_prompt_bytes_count{route="chatty",layer="total"}', values: 0+10x300}
      - {series: 'preface_prompt_tokens_sum{route="tiny",layer="role"}', values: 0+200x239 48000+600x60}
      - {series: 'preface_prompt_tokens_count{route="tiny",layer="total"}', values: 0+10x300}
      - {series: 'preface_prompt_bytes_count{route="tiny",layer="total"}', values: 0+10x300}
    alert_rule_test:
      - {alertname: PrefacePromptGrew, eval_time: 250m}
      - alertname: PrefacePromptGrew
        eval_time: 280m
        exp_alerts:
          - exp_labels: {route: grew, severity: warning}
            exp_annotations:
              summary: preface adds much more to route grew's prompts than before.
              description: See which layer rose in preface_prompt_tokens.

  - name: a bad config or a dead store fires until it is mended, and a blip does not
    interval: 1m
    input_series:
      - {series: 'preface_config_last_reload_successful{instance="a"}', values: 1 0x9 1x5}
      - {series: 'preface_config_last_reload_successful{instance="blip"}', values: 1x6 0 0 1x7}
      - {series: 'preface_store_up{instance="a"}', values: 1 0x9 1x5}
      - {series: 'preface_store_up{instance="blip"}', values: 1x7 0 1x7}
    alert_rule_test:
      - alertname: PrefaceReloadFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a refused its new config, and will not start with it.
              description: The last good config is in use. The log names the mistake.
      - alertname: PrefaceStoreDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a cannot reach its store.
              description: Requests get the prompt, but may lack memory and earlier notes.
      - {alertname: PrefaceReloadFailed, eval_time: 12m}
      - {alertname: PrefaceStoreDown, eval_time: 12m}

  - name: frequent store errors fire, and rare ones do not
    interval: 1m
    input_series:
      - {series: 'preface_store_errors_total{route="often"}', values: 0+10x20}
      - {series: 'preface_requests_total{route="often",code="200"}', values: 0+100x20}
      - {series: 'preface_store_errors_total{route="rarely"}', values: 0+1x20}
      - {series: 'preface_requests_total{route="rarely",code="200"}', values: 0+100x20}
    alert_rule_test:
      - alertname: PrefaceStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {route: often, severity: warning}
            exp_annotations:
              summary: Route often has a store error for more than one request in twenty.
              description: The log gives the errors.

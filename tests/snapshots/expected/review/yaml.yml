---
schema_version: 1
run_id: "RUN"
status: "ok"
error: ""
exit_code: 2
host: "MASKED"
started_at: "DATE"
finished_at: "DATE"
duration_seconds: 0
phase_durations_seconds:
commit: "f5cef7c"
branch: "main"
cost_usd: 0.0813
total_input_tokens: 13861
total_output_tokens: 400
total_thinking_tokens: 0
agent_family: "openai"
models:
  - "gpt-5.6"
agents_dispatched: 4
guardian_scan_available: true
guardian_forced_needs_changes: false
guardian_blocking_rule_ids: []
exploration_incomplete: false
html_report_path: ""
targets:
  - target: "project#f5cef7c"
    title: ""
    url: ""
    verdict: "NEEDS_CHANGES"
    score: 95.0
    cache_hit: false
    summary_path: "TMP/home/reviews/project/main/DATE-f5cef7c/summary.json"
    findings_path: "TMP/home/reviews/project/main/DATE-f5cef7c/findings.md"
    summary_run_scoped_path: "TMP/home/reviews/project/main/DATE-f5cef7c/summary.RUN.json"
    findings_run_scoped_path: "TMP/home/reviews/project/main/DATE-f5cef7c/findings.RUN.md"
    run_dir: "TMP/home/reviews/project/main/DATE-f5cef7c"
    coverage:
      reviewed:
        - "demo.py"
        - "stats.py"
      omitted:
        - path: "poetry.lock"
          reason: "lock file"
        - path: "tool"
          reason: "binary, and not a known kind of asset"
    gaps:
      - "tool was not reviewed: binary, and not a known kind of asset. If it need not be, list it under `ignore` in .playrunner.yml"
    report: "---\ndate: \"DATE\"\ncommit: \"f5cef7c\"\nproject: \"project\"\nbranch: \"main\"\nverdict: \"NEEDS_CHANGES\"\nscore: 95.0\nscores: {\"functionality\":90.0,\"security\":100.0,\"quality\":95.0}\n---\n\n# Review of `project#f5cef7c`\n\n**Verdict: NEEDS_CHANGES.** A Critical or Major finding stands, and the review is not complete.\n\n**A checklist command failed here and on the base:** `grep -q Copyright stats.py`\n\n| Functionality | Security | Quality | Overall |\n|---|---|---|---|\n| 90 | 100 | 95 | 95.0 |\n\n## Not reviewed\n\n- tool was not reviewed: binary, and not a known kind of asset. If it need not be, list it under `ignore` in .playrunner.yml\n\n## Findings\n\n### Major: `stats.py:4`\n\n*Functionality, verified*\n\nAn empty list makes mean divide by zero.\n\n```\nreturn total / len(values)\n```\n\n**Fix:** Check the value first.\n\n```\n    return total / len(values) if values else 0\n```\n\n**Verification:** Traced from the caller.\n\n### Minor: `stats.py:1`\n\n*Quality*\n\nNo &lt;b&gt;doc&lt;/b&gt;.\n\n```\ndef mean(values):\n```\n\n**Fix:** Check the value first.\n\n## Fix list\n\n- [ ] `stats.py:4` Check the value first.\n- [ ] `stats.py:1` Check the value first.\n\n## Blockers that the verifier cleared or lowered\n\n- `stats.py:2` (Major, refuted) The sum may overflow. Reason: Traced from the caller.\n\n## Refuted, retracted or dismissed\n\n- `stats.py:2` (Major) Slow Reason: it withdraws itself: \"no fix needed\"\n\n## Allowed\n\n- `demo.py:1` (Critical, SECRET-001) This change adds a GitHub token. Anyone who can read the repository or its history can use it. Reason: allowed by .playrunner.yml\n\n## Checklist\n\n`grep -c def stats.py`: **passed**. Style\n\n```\n1\n```\n\n`grep -q Copyright stats.py`: **failed here and on the base**. Style\n\n## Coverage\n\n- 2 files reviewed\n- Omitted `poetry.lock`: lock file\n- Omitted `tool`: binary, and not a known kind of asset\n\n## Context\n\n- Answered by: gpt-5.6\n- Domains: python-code, new-repo\n"
    schema_version: 1
    commit: "f5cef7c"
    branch: "main"
    date: "DATE"
    score_overall: 95.0
    scores:
      functionality: 90.0
      security: 100.0
      quality: 95.0
    findings_count:
      critical: 0
      major: 1
      minor: 1
      nit: 0
    refuted_count: 1
    findings:
      - lens: "Functionality"
        severity: "Major"
        confidence: "HIGH"
        file: "stats.py"
        start_line: 4
        line: 4
        side: "new"
        description: "An empty list makes mean divide by zero."
        evidence: "return total / len(values)"
        fix: "Check the value first."
        replacement: "    return total / len(values) if values else 0"
        source: "review"
        rule_id: null
        grounded: true
        code:
          - line: 2
            text: "    total = sum(values)"
          - line: 3
            text: "    # The caller never passes an empty list."
          - line: 4
            text: "    return total / len(values)"
        passes:
          - 1
        merged: []
        reason: null
        prior_context_echoed: false
        dismissed: false
        evidence_status: "verified"
        severity_status: "confirmed"
        original_severity: "Major"
        verification_evidence: "return total / len(values)"
        verification_rationale: "Traced from the caller."
        worst_outcome_category: "crash-dos"
        reachability: "realistic"
        trust_boundary: "unclear"
        silent_failure: false
        requires_execution: false
        used_static_reachability_trace: false
        reproduction: null
        reproduced: false
        fingerprint: "6db190b54611ac1b"
        finding_id: "6db190b54611"
        continues_finding_id: null
        continuity_status: "not-claimed"
        continuity_rationale: null
      - lens: "Quality"
        severity: "Minor"
        confidence: "HIGH"
        file: "stats.py"
        start_line: 1
        line: 1
        side: "new"
        description: "No <b>doc</b>."
        evidence: "def mean(values):"
        fix: "Check the value first."
        replacement: ""
        source: "review"
        rule_id: null
        grounded: true
        code:
          - line: 1
            text: "def mean(values):"
          - line: 2
            text: "    total = sum(values)"
          - line: 3
            text: "    # The caller never passes an empty list."
        passes:
          - 1
        merged: []
        reason: null
        prior_context_echoed: false
        dismissed: false
        evidence_status: null
        severity_status: null
        original_severity: null
        requires_execution: false
        used_static_reachability_trace: false
        reproduction: null
        reproduced: false
        fingerprint: "82d334dff683395d"
        finding_id: "82d334dff683"
        continues_finding_id: null
        continuity_status: "not-claimed"
        continuity_rationale: null
      - lens: "Functionality"
        severity: "Major"
        confidence: "HIGH"
        file: "stats.py"
        start_line: 2
        line: 2
        side: "new"
        description: "The sum may overflow."
        evidence: "total = sum(values)"
        fix: "Check the value first."
        replacement: ""
        source: "review"
        rule_id: null
        grounded: true
        code:
          - line: 1
            text: "def mean(values):"
          - line: 2
            text: "    total = sum(values)"
          - line: 3
            text: "    # The caller never passes an empty list."
          - line: 4
            text: "    return total / len(values)"
        passes:
          - 1
        merged: []
        reason: "Traced from the caller."
        prior_context_echoed: false
        dismissed: false
        evidence_status: "refuted"
        severity_status: "confirmed"
        original_severity: "Major"
        verification_evidence: "total = sum(values)"
        verification_rationale: "Traced from the caller."
        worst_outcome_category: "crash-dos"
        reachability: "realistic"
        trust_boundary: "unclear"
        silent_failure: false
        requires_execution: false
        used_static_reachability_trace: false
        reproduction: null
        reproduced: false
        fingerprint: "4fbf2f32e5215804"
        finding_id: "4fbf2f32e521"
        continues_finding_id: null
        continuity_status: "not-claimed"
        continuity_rationale: null
    retracted:
      - lens: "Functionality"
        severity: "Major"
        confidence: "HIGH"
        file: "stats.py"
        start_line: 2
        line: 2
        side: "new"
        description: "Slow"
        evidence: "total = sum(values)"
        fix: "No fix needed."
        replacement: ""
        source: "review"
        rule_id: null
        grounded: true
        code:
          - line: 1
            text: "def mean(values):"
          - line: 2
            text: "    total = sum(values)"
          - line: 3
            text: "    # The caller never passes an empty list."
          - line: 4
            text: "    return total / len(values)"
        passes:
          - 1
        merged: []
        reason: "it withdraws itself: \"no fix needed\""
        prior_context_echoed: false
        dismissed: false
        evidence_status: null
        severity_status: null
        original_severity: null
        requires_execution: false
        used_static_reachability_trace: false
        reproduction: null
        reproduced: false
        fingerprint: ""
        finding_id: null
        continues_finding_id: null
        continuity_status: null
        continuity_rationale: null
    fixed: []
    allowed:
      - lens: "Security"
        severity: "Critical"
        confidence: "HIGH"
        file: "demo.py"
        start_line: 1
        line: 1
        side: "new"
        description: "This change adds a GitHub token. Anyone who can read the repository or its history can use it."
        evidence: "token = \"[REDACTED]\""
        fix: "Revoke it, take it out of the commit, and read its replacement from the environment or a secret store."
        replacement: ""
        source: "rules"
        rule_id: "SECRET-001"
        grounded: true
        code:
          - line: 1
            text: "token = \"[REDACTED]\""
        passes: []
        merged: []
        reason: "allowed by .playrunner.yml"
        prior_context_echoed: false
        dismissed: false
        evidence_status: null
        severity_status: null
        original_severity: null
        requires_execution: false
        used_static_reachability_trace: false
        reproduction: null
        reproduced: false
        fingerprint: "5247dec9d0a0e30e"
        finding_id: null
        continues_finding_id: null
        continuity_status: null
        continuity_rationale: null
    lasting_gaps: 1
    notes: []
    diff_stats:
      "demo.py":
        additions: 1
        deletions: 0
      "poetry.lock":
        additions: 1
        deletions: 0
      "stats.py":
        additions: 3
        deletions: 1
      tool:
        additions: 0
        deletions: 0
    diff_categories:
      new_logic:
        - "demo.py"
        - "tool"
      modified_logic:
        - "stats.py"
      config:
        - "poetry.lock"
      docs: []
      tests: []
      deleted: []
    domains:
      - "python-code"
      - "new-repo"
    completeness_checks:
      deleted_files: []
      todo_fixme: []
      trailing_whitespace: 0
    neutralization_check:
      triggered: false
      remaining_refs: []
    checklist:
      triggered: true
      sandboxed: false
      results:
        - check: "Style"
          command: "grep -c def stats.py"
          output: "1"
          result: "pass"
        - check: "Style"
          command: "grep -q Copyright stats.py"
          output: ""
          result: "fail"
          comparison: "old_failure"
      error: null
    guardian_scan:
      available: true
      skip_reason: ""
      findings_count: 0
      blocking_findings_count: 0
      blocking_rule_ids: []
      forced_needs_changes: false
    exploration_incomplete: false
    used_model: true
    passes: 1
    usage:
      calls: 4
      reused_calls: 0
      usage:
        input_tokens: 13861
        cache_read_tokens: 0
        cache_write_tokens: 0
        output_tokens: 400
        thinking_tokens: 0
      cost_usd: 0.081305
      reused_usage:
        input_tokens: 0
        cache_read_tokens: 0
        cache_write_tokens: 0
        output_tokens: 0
        thinking_tokens: 0
      reused_cost_usd: 0.0
      models:
        - "gpt-5.6"
    calls:
      - stage: "security"
        model: "gpt-5.6"
        usage:
          input_tokens: 3344
          cache_read_tokens: 0
          cache_write_tokens: 0
          output_tokens: 100
          thinking_tokens: 0
        cost_usd: 0.01972
        reused: false
        seconds: 0
      - stage: "review"
        model: "gpt-5.6"
        usage:
          input_tokens: 3949
          cache_read_tokens: 0
          cache_write_tokens: 0
          output_tokens: 100
          thinking_tokens: 0
        cost_usd: 0.022745
        reused: false
        seconds: 0
      - stage: "verify"
        model: "gpt-5.6"
        usage:
          input_tokens: 3285
          cache_read_tokens: 0
          cache_write_tokens: 0
          output_tokens: 100
          thinking_tokens: 0
        cost_usd: 0.019425
        reused: false
        seconds: 0
      - stage: "verify"
        model: "gpt-5.6"
        usage:
          input_tokens: 3283
          cache_read_tokens: 0
          cache_write_tokens: 0
          output_tokens: 100
          thinking_tokens: 0
        cost_usd: 0.019415
        reused: false
        seconds: 0
    phase_durations_seconds:
    repository_id: null
    base_id: "5b91f1d2ac06560a3f1f926e13849bb9af7dbd39"
    head_id: "f5cef7c93c7bb2eca5203e40e6667bb1a10af1e5"
    cache_key: "MASKED"
    run_id: "RUN"
last_run_path: "TMP/home/.cache/ansible-plaibook/last_run.json"

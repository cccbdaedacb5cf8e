# What we know of each model. Users extend both tables, in these shapes, through variables.

# By the start of a name; a longer match refines a shorter one. `review_model_profiles` adds to it.
profiles:
  # A forced call skips thinking, or is refused for it. Thinking counts as output.
  claude:
    answer: auto
    refuses: [temperature, forced_calls]
    context_window: 200000
    max_output_tokens: 64000
  claude-3: {answer: forced, refuses: [effort, schema, thinking, thinking_budget], max_output_tokens: 4096}
  claude-haiku-4: {answer: forced, refuses: [effort, thinking]}
  claude-sonnet-4: {answer: forced, refuses: [effort, thinking]}
  claude-sonnet-4-6: {answer: auto, refuses: [temperature, forced_calls]}
  claude-opus-4: {answer: forced, refuses: [effort, thinking], max_output_tokens: 32000}
  claude-opus-4-5: {refuses: [thinking], max_output_tokens: 64000}
  claude-opus-4-6: {answer: auto, refuses: [temperature, forced_calls], max_output_tokens: 64000}
  claude-opus-4-7: {answer: auto, refuses: [temperature, forced_calls], max_output_tokens: 64000}
  claude-opus-4-8: {answer: auto, refuses: [temperature, forced_calls], max_output_tokens: 64000}
  gpt-4: {refuses: [effort, cache_breakpoints, encrypted_reasoning]}
  gpt-5:
    refuses: [temperature, cache_breakpoints]
    # Several of these reason only when they are told to.
    effort: high
    context_window: 272000
    max_output_tokens: 32768
  gpt-5.6: {refuses: [temperature]}
  gpt-6:
    refuses: [temperature]
    effort: high
    context_window: 272000
    max_output_tokens: 32768
  gpt-oss: {answer: schema}
  gemini: {context_window: 1000000, max_output_tokens: 32768}
  gemini-2: {refuses: [effort]}
  gemini-3.5-flash-lite: {refuses: [temperature]}
  gemini-3.6-flash: {refuses: [temperature]}
  gemini-3.7-flash: {refuses: [temperature]}
  gemini-3.8-flash: {refuses: [temperature]}

prices_as_of: "2026-12-29"

# US dollars for a million tokens, by whole name. `agent_pricing` adds to it.
# These are the makers' base rates, from LiteLLM 1.115.1's table. Very long prompts and a cloud's
# regional endpoints can cost more.
prices:
  claude-fable-5:
    input_per_million: 10
    output_per_million: 50
    cache_write_per_million: 12.5
    cache_read_per_million: 1
  claude-fable-5-1:
    input_per_million: 10
    output_per_million: 50
    cache_write_per_million: 12.5
    cache_read_per_million: 0.25
  claude-fable-5-2:
    input_per_million: 8
    output_per_million: 40
    cache_write_per_million: 10
    cache_read_per_million: 0.2
  claude-haiku-4-5:
    input_per_million: 1
    output_per_million: 5
    cache_write_per_million: 1.25
    cache_read_per_million: 0.1
  claude-haiku-5-5:
    input_per_million: 0.1
    output_per_million: 0.5
    cache_write_per_million: 0.125
    cache_read_per_million: 0.01
  claude-mythos-5:
    input_per_million: 10
    output_per_million: 50
    cache_write_per_million: 12.5
    cache_read_per_million: 1
  claude-mythos-5-1:
    input_per_million: 10
    output_per_million: 50
    cache_write_per_million: 12.5
    cache_read_per_million: 0.25
  claude-mythos-5-2:
    input_per_million: 8
    output_per_million: 40
    cache_write_per_million: 10
    cache_read_per_million: 0.2
  claude-opus-4-5:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-opus-4-6:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-opus-4-7:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-opus-4-8:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-opus-5:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-opus-5-5:
    input_per_million: 4
    output_per_million: 20
    cache_write_per_million: 5
    cache_read_per_million: 0.2
  claude-sonnet-4-6:
    input_per_million: 3
    output_per_million: 15
    cache_write_per_million: 3.75
    cache_read_per_million: 0.3
  claude-sonnet-5:
    input_per_million: 2
    output_per_million: 10
    cache_write_per_million: 2.5
    cache_read_per_million: 0.2
  claude-sonnet-5-5:
    input_per_million: 2
    output_per_million: 10
    cache_write_per_million: 2.5
    cache_read_per_million: 0.1
  gemini-3-flash-preview:
    input_per_million: 0.5
    output_per_million: 3
    cache_read_per_million: 0.05
  gemini-3.1-flash-lite:
    input_per_million: 0.25
    output_per_million: 1.5
    cache_read_per_million: 0.025
  gemini-3.1-pro-preview:
    input_per_million: 2
    output_per_million: 12
    cache_read_per_million: 0.2
  gemini-3.5-flash: {input_per_million: 1.5, output_per_million: 9, cache_read_per_million: 0.15}
  gemini-3.5-flash-lite:
    input_per_million: 0.3
    output_per_million: 2.5
    cache_read_per_million: 0.03
  gemini-3.6-flash:
    input_per_million: 0.75
    output_per_million: 3.75
    cache_read_per_million: 0.075
  gemini-3.7-flash:
    input_per_million: 0.75
    output_per_million: 3.75
    cache_read_per_million: 0.075
  gemini-3.8-flash:
    input_per_million: 0.75
    output_per_million: 3.75
    cache_read_per_million: 0.075
  gemini-4-carbon: {input_per_million: 4, output_per_million: 20, cache_read_per_million: 0.2}
  gemini-4-hydrogen:
    input_per_million: 1.5
    output_per_million: 7.5
    cache_read_per_million: 0.075
  gemini-4-neon: {input_per_million: 3, output_per_million: 15, cache_read_per_million: 0.15}
  gpt-4.1: {input_per_million: 2, output_per_million: 8, cache_read_per_million: 0.5}
  gpt-4.1-mini: {input_per_million: 0.4, output_per_million: 1.6, cache_read_per_million: 0.1}
  gpt-4o: {input_per_million: 2.5, output_per_million: 10, cache_read_per_million: 1.25}
  gpt-4o-mini: {input_per_million: 0.15, output_per_million: 0.6, cache_read_per_million: 0.075}
  gpt-5.1: {input_per_million: 1.25, output_per_million: 10, cache_read_per_million: 0.125}
  gpt-5.2: {input_per_million: 1.75, output_per_million: 14, cache_read_per_million: 0.175}
  gpt-5.2-pro: {input_per_million: 21, output_per_million: 168}
  gpt-5.3-codex: {input_per_million: 1.75, output_per_million: 14, cache_read_per_million: 0.175}
  gpt-5.4: {input_per_million: 2.5, output_per_million: 15, cache_read_per_million: 0.25}
  gpt-5.4-mini: {input_per_million: 0.75, output_per_million: 4.5, cache_read_per_million: 0.075}
  gpt-5.4-nano: {input_per_million: 0.2, output_per_million: 1.25, cache_read_per_million: 0.02}
  gpt-5.4-pro: {input_per_million: 30, output_per_million: 180}
  gpt-5.5: {input_per_million: 5, output_per_million: 30, cache_read_per_million: 0.5}
  gpt-5.5-pro: {input_per_million: 30, output_per_million: 180}
  gpt-5.6:
    input_per_million: 5
    output_per_million: 30
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  gpt-5.6-luna:
    input_per_million: 0.2
    output_per_million: 1.2
    cache_write_per_million: 0.25
    cache_read_per_million: 0.02
  gpt-5.6-sol:
    input_per_million: 5
    output_per_million: 30
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  gpt-5.6-terra:
    input_per_million: 2
    output_per_million: 12
    cache_write_per_million: 2.5
    cache_read_per_million: 0.2
  gpt-6-astra:
    input_per_million: 10
    output_per_million: 50
    cache_write_per_million: 12.5
    cache_read_per_million: 1
  gpt-6-luna:
    input_per_million: 0.1
    output_per_million: 0.5
    cache_write_per_million: 0.125
    cache_read_per_million: 0.01
  gpt-6-sol:
    input_per_million: 2
    output_per_million: 10
    cache_write_per_million: 2.5
    cache_read_per_million: 0.2
  gpt-6.1-sol:
    input_per_million: 2
    output_per_million: 10
    cache_write_per_million: 2.5
    cache_read_per_million: 0.1
  gpt-6.1-terra:
    input_per_million: 1
    output_per_million: 5
    cache_write_per_million: 1.25
    cache_read_per_million: 0.05
  gpt-6.2-astra:
    input_per_million: 8
    output_per_million: 40
    cache_write_per_million: 10
    cache_read_per_million: 0.4
  gpt-6.2-sol:
    input_per_million: 2
    output_per_million: 10
    cache_write_per_million: 2.5
    cache_read_per_million: 0.1
  gpt-6.3-astra:
    input_per_million: 8
    output_per_million: 40
    cache_write_per_million: 10
    cache_read_per_million: 0.4

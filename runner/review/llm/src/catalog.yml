# What we know of each model. Users extend both tables, in these shapes, through variables.

# By the start of a name; a longer match refines a shorter one. `review_model_profiles` adds to it.
profiles:
  claude:
    answer: auto
    refuses: [temperature, forced_calls]
    context_window: 200000
    max_output_tokens: 20000
  claude-3: {answer: forced, refuses: [effort, schema], max_output_tokens: 4096}
  claude-haiku-4: {answer: forced, refuses: [effort]}
  claude-sonnet-4: {answer: forced, refuses: []}
  claude-opus-4: {answer: forced, refuses: []}
  claude-opus-4-7: {refuses: [temperature]}
  claude-opus-4-8: {refuses: [temperature]}
  gpt-4: {refuses: [effort, cache_breakpoints, encrypted_reasoning]}
  gpt-5:
    refuses: [temperature, cache_breakpoints]
    context_window: 272000
    max_output_tokens: 32768
  gpt-5.4: {refuses: [temperature, cache_breakpoints, reasoning_with_functions]}
  gpt-5.6: {refuses: [temperature, reasoning_with_functions]}
  gpt-6:
    refuses: [temperature, reasoning_with_functions]
    context_window: 272000
    max_output_tokens: 32768
  gpt-oss: {answer: schema}
  gemini: {context_window: 1000000, max_output_tokens: 32768}
  gemini-2: {refuses: [effort]}
  gemini-3.5-flash-lite: {refuses: [temperature]}
  gemini-3.6-flash: {refuses: [temperature]}
  gemini-3.7-flash: {refuses: [temperature]}
  gemini-3.8-flash: {refuses: [temperature]}

# US dollars for a million tokens, by whole name. `agent_pricing` adds to it.
prices:
  claude-opus-4-6:
    input_per_million: 5
    output_per_million: 25
    cache_write_per_million: 6.25
    cache_read_per_million: 0.5
  claude-haiku-4-5:
    input_per_million: 1
    output_per_million: 5
    cache_write_per_million: 1.25
    cache_read_per_million: 0.1
  gpt-5.6: {input_per_million: 4, output_per_million: 20, cache_read_per_million: 0.4}
  gpt-5.6-sol: {input_per_million: 4, output_per_million: 20, cache_read_per_million: 0.4}
  gpt-5.6-terra: {input_per_million: 2, output_per_million: 12, cache_read_per_million: 0.2}
  gpt-5.6-luna: {input_per_million: 0.2, output_per_million: 1.2, cache_read_per_million: 0.02}
  gemini-3.5-flash: {input_per_million: 1.5, output_per_million: 9}
  gemini-3.6-flash: {input_per_million: 0.75, output_per_million: 3.75}
  gemini-3.7-flash: {input_per_million: 0.75, output_per_million: 3.75}

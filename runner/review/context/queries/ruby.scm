(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(class name: [(constant) @name (scope_resolution name: (_) @name)]) @type
(module name: [(constant) @name (scope_resolution name: (_) @name)]) @type
(superclass) @base
((call !receiver method: (identifier) @_called arguments: (_) @base)
  (#any-of? @_called "include" "prepend" "extend"))
(assignment left: [(constant) (identifier)] @name) @value
((call !receiver method: (identifier) @_called arguments: (argument_list (simple_symbol) @name)) @value
  (#match? @_called "^[cm]?attr_"))
[(do_block) (lambda)] @routine
((call !receiver method: (identifier) @_called) @import
  (#any-of? @_called "require" "require_relative"))
(comment) @comment
[(string_content) (heredoc_content)] @string

(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @type
(decorated_definition definition: (function_definition name: (_) @name) @function) @whole
(decorated_definition definition: (class_definition name: (_) @name) @type) @whole
(class_definition superclasses: (_) @base)
(assignment left: (identifier) @name) @value
(for_statement left: (identifier) @name @value)
(lambda) @routine
[(import_statement) (import_from_statement)] @import
(comment) @comment
(string_content) @string

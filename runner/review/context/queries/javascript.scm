; TypeScript uses these too.
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)] @function) @whole
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @function) @whole
(assignment_expression
  left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)] @function) @whole
(class_declaration name: (_) @name) @type
(class_heritage) @base
(variable_declarator name: (identifier) @name) @value
[(arrow_function) (function_expression)] @routine
[(import_statement) (export_clause)] @import
((variable_declarator value: (call_expression function: (identifier) @_called)) @import
  (#eq? @_called "require"))
(comment) @comment
(string_fragment) @string

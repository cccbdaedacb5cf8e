(function_definition
  declarator: [
    (function_declarator declarator: [(field_identifier) @name (qualified_identifier scope: (_) @owner name: (_) @name)])
    (pointer_declarator declarator: (function_declarator declarator: [(field_identifier) @name (qualified_identifier scope: (_) @owner name: (_) @name)]))
    (reference_declarator (function_declarator declarator: [(field_identifier) @name (qualified_identifier scope: (_) @owner name: (_) @name)]))
    (reference_declarator (function_declarator declarator: (identifier) @name))
  ]) @function
(field_declaration
  declarator: [
    (function_declarator declarator: (field_identifier) @name)
    (pointer_declarator declarator: (function_declarator declarator: (field_identifier) @name))
    (reference_declarator (function_declarator declarator: (field_identifier) @name))
  ]) @function
(class_specifier name: (type_identifier) @name body: (_)) @type
(alias_declaration name: (_) @name) @type
(base_class_clause) @base
(lambda_expression) @routine
(raw_string_content) @string

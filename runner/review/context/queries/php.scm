(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
[(base_clause) (class_interface_clause) (use_declaration)] @base
(property_declaration (property_element name: (_) @name)) @value
(const_declaration (const_element . (name) @name)) @value
(enum_case name: (_) @name) @value
(assignment_expression left: (variable_name) @name) @value
[(anonymous_function) (arrow_function)] @routine
(namespace_use_declaration) @import
(comment) @comment
(string_content) @string

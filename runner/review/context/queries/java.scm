(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(annotation_type_declaration name: (_) @name) @type
[(superclass) (super_interfaces) (extends_interfaces)] @base
(field_declaration declarator: (variable_declarator name: (_) @name)) @value
(constant_declaration declarator: (variable_declarator name: (_) @name)) @value
(local_variable_declaration declarator: (variable_declarator name: (_) @name)) @value
(enum_constant name: (_) @name) @value
(lambda_expression) @routine
(import_declaration) @import
[(line_comment) (block_comment)] @comment
[(string_fragment) (multiline_string_fragment)] @string

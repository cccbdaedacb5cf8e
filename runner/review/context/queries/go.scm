(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @function
(method_elem name: (_) @name) @function
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(field_declaration name: (_) @name) @value
(const_spec name: (identifier) @name) @value
(var_spec name: (identifier) @name) @value
(short_var_declaration left: (expression_list (identifier) @name)) @value
(func_literal) @routine
(import_spec) @import
(comment) @comment
[(interpreted_string_literal_content) (raw_string_literal_content)] @string

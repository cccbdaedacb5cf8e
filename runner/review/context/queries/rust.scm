(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @type
(union_item name: (_) @name) @type
(type_item name: (_) @name) @type
(enum_item name: (_) @name) @type @open
(trait_item name: (_) @name) @type @open
(impl_item !trait type: (_) @name) @holder
(impl_item trait: (_) @base type: (_) @name) @holder @open
(const_item name: (_) @name) @value
(static_item name: (_) @name) @value
(enum_variant name: (_) @name) @value
(field_declaration name: (_) @name) @value
(let_declaration pattern: (identifier) @name) @value
(closure_expression) @routine
(use_declaration) @import
[(line_comment) (block_comment)] @comment
(string_content) @string

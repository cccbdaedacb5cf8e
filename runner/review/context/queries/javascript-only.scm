(field_definition property: (_) @name value: (arrow_function) @function) @whole
(field_definition property: (_) @name) @value

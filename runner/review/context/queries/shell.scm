(function_definition name: (_) @name) @function
(variable_assignment name: (variable_name) @name) @value
(comment) @comment
[(string_content) (heredoc_content)] @string

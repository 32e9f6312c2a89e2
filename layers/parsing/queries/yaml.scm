(comment) @comment

(block_mapping_pair key: (_) @title) @key
(flow_pair key: (_) @title) @key
; An item of a list goes by its `name`, as a step, a task or a container does.
(block_sequence_item (block_node (block_mapping (block_mapping_pair key: (_) @_key value: (flow_node) @title)))
  (#eq? @_key "name")) @key

"""Print every version of every operator in the installed onnx package as JSON."""

import json

import onnx.defs


def parameter(schema: onnx.defs.OpSchema, formal: onnx.defs.OpSchema.FormalParameter) -> list[str]:
    """Return the types that an input allows."""
    constraints = {c.type_param_str: list(c.allowed_type_strs) for c in schema.type_constraints}
    return constraints.get(formal.type_str, [formal.type_str])


print(
    json.dumps(
        [
            {
                "Domain": schema.domain,
                "Name": schema.name,
                "Opset": schema.since_version,
                "Attributes": {
                    name: str(a.type).removeprefix("AttrType.") for name, a in schema.attributes.items()
                },
                "Inputs": [parameter(schema, formal) for formal in schema.inputs],
                "Outputs": len(schema.outputs),
            }
            for schema in onnx.defs.get_all_schemas_with_history()
            if not schema.deprecated
        ]
    )
)

"""Forward mode: Tensors that carry their tangents."""

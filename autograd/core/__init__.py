"""Tensor, Parameter, the op record and its dispatch, trees and errors. Internal."""

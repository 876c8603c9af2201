"""The objective of a linear model: the fused pass over its rows, its Gram matrices, its columns and null model."""

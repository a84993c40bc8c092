#pragma once

#include "graph/ops.h"

// Small ops that move and combine the rows of activations.
namespace verso::ops {

/// Row i of the result is row rows[i] of `x`, in the same type.
Expr gatherRows(Graph& graph, const Expr& x, const std::vector<int32_t>& rows);

/// Like gatherRows, for a list of rows on the device, where -1 gives zeros. `addend` is optional. No gradient flows.
Expr takeRows(Graph& graph, const Expr& x, const Expr& rows, const Expr& addend = {});

/// Like takeRows, into memory that outlives the graph and does not overlap `x`.
void takeRowsInto(Graph& graph, const Tensor& destination, const Expr& x, const Expr& rows);

/// Copies the last columns of row i of `x` to row rows[i] of memory that outlives the graph. No gradient flows.
void storeRows(Graph& graph, const Tensor& destination, const Expr& rows, const Expr& x);

/// The mean of each group of rows. Group g is from offsets[g] up to offsets[g + 1].
Expr meanRows(Graph& graph, const Expr& x, const std::vector<int32_t>& offsets);

/// The group of each row, where group g is from offsets[g] up to offsets[g + 1].
std::vector<int32_t> groupOfEachRow(const std::vector<int32_t>& offsets);

/// A vector in each of `rows` rows.
Expr repeat(Graph& graph, const Parameter& vector, int64_t rows);

/// The parts side by side.
Expr join(Graph& graph, const std::vector<Expr>& parts);

/// An absent `a` counts as 0.
Expr add(Graph& graph, const Expr& a, const Expr& b);
/// (a + b) / 2
Expr mean(Graph& graph, const Expr& a, const Expr& b);
Expr multiply(Graph& graph, const Expr& a, const Expr& b);
Expr activate(Graph& graph, const Expr& x, Activation activation);

}  // namespace verso::ops

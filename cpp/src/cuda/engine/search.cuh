// The similarity engine. It screens all pairs in half precision, and hands a consumer each query's
// candidates: a list that holds every neighbour that the query needs.
#pragma once

#include <functional>

#include "cuda/engine/shortlists.cuh"

namespace anne::cuda {

// Finished lists. Each query is open in exactly one slot of one batch.
struct Batch {
  Shortlists lists;
  Queries queries;
  RowsView features;
  RowsView query_rows;
  const int32_t* row_at;
};

// `query_rows` is `features` itself, or other rows. consume(batch) launches a kernel.
void search(const Stream& stream, const Rows& features, const Rows& query_rows,
            const Queries& queries, bool exclude_self,
            const std::function<void(const Batch&)>& consume);

}  // namespace anne::cuda

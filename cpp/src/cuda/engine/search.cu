// Columns are screened in rounds, each twice as long as all before it. Between rounds the floors
// rise to what the columns so far prove safe, so a round adds about twice a query's rank to its
// list. A query whose list overflows is put off, and tried again with a longer one.
#include <algorithm>
#include <optional>

#include "cuda/engine/search.cuh"
#include "cuda/engine/tiles.cuh"

namespace anne::cuda {
namespace {

constexpr int kGrowth = 3;
constexpr int kRetryGrowth = 16;

// Queries that wait for a slot.
struct Backlog {
  Slot* slots;
  int32_t* size;

  __device__ void add(Slot slot) const {
    slot.count = 0;
    slots[atomicAdd(size, 1)] = slot;
  }
};

__device__ Slot closed_slot(int32_t position, float offset) {
  return {-1, position, offset, 0, INFINITY, 0};
}

__global__ void describe_queries(Queries queries, CodesView codes, const float* largest_weight,
                                 int32_t candidates, Slot* slots, unsigned long long* rank_sum) {
  const int64_t i = thread_in_grid();
  unsigned long long rank = 0;
  if (i < queries.count) {
    const auto query = static_cast<int32_t>(i);
    const int32_t position = codes.position_of[queries.row(query)];
    const float margin = codes.weight[position] * *largest_weight + kSlack;
    slots[i] = {query, position, codes.offset[position], margin, kNoFloor, 0};
    rank = min(queries.need(query).rank, candidates);
  }
  rank = warp_sum(rank);
  if (lane() == 0) atomicAdd(rank_sum, rank);
}

// Slots from a list of queries, padded to whole tiles.
__global__ void open_in_order(const Slot* waiting, Shortlists lists) {
  const int64_t i = thread_in_grid();
  lists.slots[i] = i < lists.size ? waiting[i] : closed_slot(0, -INFINITY);
}

__global__ void close_every_position(CodesView codes, Slot* slots) {
  const auto position = static_cast<int32_t>(thread_in_grid());
  slots[position] = closed_slot(position, codes.offset[position]);
}

// A position has one slot, so the repeats of a row are put off.
__global__ void open_by_position(const Slot* waiting, int64_t count, Slot* slots, Backlog backlog) {
  if (thread_in_grid() >= count) return;
  const Slot query = waiting[thread_in_grid()];
  Slot& slot = slots[query.position];
  if (atomicCAS(&slot.query, -1, query.query) != -1) return backlog.add(query);
  slot.margin = query.margin;
  slot.floor = query.floor;
}

// A warp per slot.
__global__ void raise_floors(Shortlists lists, Queries queries, Backlog backlog) {
  const int64_t index = warp_in_grid();
  if (index >= lists.size) return;
  Slot slot = lists.slots[index];
  if (slot.query < 0) return;
  const Slot before = slot;

  if (slot.count > lists.capacity) {
    slot = closed_slot(slot.position, slot.offset);
  } else {
    WarpList list(lists.of(index), slot.count);
    const auto surely_above = [&](float cut) {
      return list.count_if([&](Candidate c) { return c.value - slot.margin > cut; });
    };
    slot.floor = fmaxf(slot.floor, safe_floor(surely_above, list.size(), queries.need(slot.query)));
    list.keep_if([&](Candidate c) { return c.value + slot.margin > slot.floor; });
    slot.count = list.size();
  }
  __syncwarp();  // all have read the slot
  if (lane() != 0) return;
  lists.slots[index] = slot;
  if (slot.query < 0) backlog.add(before);
}

class Search {
 public:
  Search(const Stream& stream, const Batch& batch, const CodesView& codes,
         const CodesView& query_codes, bool exclude_self,
         const std::function<void(const Batch&)>& consume)
      : stream_(stream),
        batch_(batch),
        codes_(codes),
        query_codes_(query_codes),
        exclude_self_(exclude_self),
        consume_(consume),
        rows_(batch.features.matrix.rows) {}

  void run() {
    int64_t count = batch_.queries.count;
    Scratch<Slot> waiting = stream_.scratch<Slot>(count);
    const auto rank_sum = stream_.filled<unsigned long long>(1);
    stream_.launch(describe_queries, thread_each(count), batch_.queries, query_codes_,
                   codes_.largest_weight, static_cast<int32_t>(rows_), waiting.get(),
                   rank_sum.get());
    const int64_t mean_rank = static_cast<int64_t>(stream_.read(rank_sum)) / count;
    const int64_t budget =
        std::max(stream_.context().list_bytes, 8 * rows_ * batch_.features.matrix.columns);

    // Repeats of a row would take a symmetric pass each, so only the first pass may be one.
    bool may_mirror = &codes_ == &query_codes_;

    // Room for a round's arrivals, a radius that takes in more than the rank, and chance. A list
    // as long as the features cannot overflow, so the loop ends.
    for (int64_t capacity = 5 * mean_rank + 200; count > 0; capacity *= kRetryGrowth) {
      capacity = std::min(capacity, rows_);
      const int64_t affordable =
          std::max<int64_t>(1, budget / (capacity * int64_t{sizeof(Candidate)}));
      const Scratch<Slot> put_off = stream_.scratch<Slot>(count);
      const auto put_off_count = stream_.filled<int32_t>(1);
      opened_ = 0;
      to_open_ = static_cast<double>(count);
      backlog_ = {put_off.get(), put_off_count.get()};

      if (may_mirror && 2 * count > rows_ && affordable >= rows_) {
        run_symmetric(waiting.get(), count, capacity);
      } else {
        for (int64_t first = 0; first < count; first += affordable) {
          run_in_order(waiting.get() + first, std::min(affordable, count - first), capacity);
          if (first + affordable < count) stream_.wait();
        }
      }
      may_mirror = false;
      waiting = put_off;
      count = stream_.read(put_off_count);
    }
  }

 private:
  // Keeps the memory of the lists that it sets up.
  auto allocate_lists(int64_t size, int64_t capacity) {
    auto slots = stream_.scratch<Slot>(round_up(size, kTile));
    auto candidates = stream_.scratch<Candidate>(size * capacity);
    batch_.lists = {slots.get(), static_cast<int32_t>(size), static_cast<int32_t>(capacity),
                    candidates.get()};
    return std::pair(slots, candidates);
  }

  void run_symmetric(const Slot* waiting, int64_t count, int64_t capacity) {
    const auto memory = allocate_lists(rows_, capacity);
    to_open_ = static_cast<double>(rows_);
    Slot* slots = batch_.lists.slots;
    stream_.launch(close_every_position, thread_each(round_up(rows_, kTile)), codes_, slots);
    stream_.launch(open_by_position, thread_each(count), waiting, count, slots, backlog_);
    run_rounds(true);
  }

  void run_in_order(const Slot* waiting, int64_t count, int64_t capacity) {
    const auto memory = allocate_lists(count, capacity);
    stream_.launch(open_in_order, thread_each(round_up(count, kTile)), waiting, batch_.lists);
    run_rounds(false);
  }

  void run_rounds(bool symmetric) {
    const Shortlists& lists = batch_.lists;
    const int32_t steps = symmetric ? codes_.tiles / 2 + 1 : codes_.tiles;
    // The first round fits in a list even with no floor. A symmetric step brings two tiles.
    const int32_t tiles_that_fit = std::max(1, lists.capacity / kTile);
    int32_t end = lists.capacity == rows_ ? steps
                  : symmetric             ? (tiles_that_fit + 1) / 2
                                          : tiles_that_fit;
    for (int32_t begin = 0; begin < steps; begin = end, end = kGrowth * end - symmetric) {
      end = std::min(end, steps);
      screen_tiles(stream_, query_codes_, codes_, lists,
                   {begin, end - begin, symmetric, exclude_self_});
      stream_.advance_to(0.9 * (opened_ + lists.size * (static_cast<double>(end) / steps)) /
                         to_open_);
      stream_.launch(raise_floors, warp_each(lists.size), lists, batch_.queries, backlog_);
    }
    opened_ += lists.size;
    consume_(batch_);
  }

  static_assert(kTile % kThreads == 0, "kernels over whole tiles of slots check no bounds");

  const Stream& stream_;
  Batch batch_;
  const CodesView &codes_, &query_codes_;
  bool exclude_self_;
  const std::function<void(const Batch&)>& consume_;
  int64_t rows_;
  Backlog backlog_{};
  double opened_ = 0, to_open_ = 0;  // slots of this pass, for reporting progress
};

}  // namespace

void search(const Stream& stream, const Rows& features, const Rows& query_rows,
            const Queries& queries, bool exclude_self,
            const std::function<void(const Batch&)>& consume) {
  if (queries.count == 0) return;
  const Scratch<float> centre = find_centre(stream, features);
  const Codes codes(stream, features, centre.get());
  std::optional<Codes> other_codes;
  if (&query_rows != &features) other_codes.emplace(stream, query_rows, centre.get());
  const Batch batch{{}, queries, features.view(), query_rows.view(), codes.view().row_at};
  Search(stream, batch, codes.view(), (other_codes ? *other_codes : codes).view(), exclude_self,
         consume)
      .run();
}

}  // namespace anne::cuda

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "neurtran/error.hpp"
#include "neurtran/mpi.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace neurtran {
namespace {

/// The most elements in one message. MPI counts in `int`, and its reductions take buffers of a message's size.
constexpr std::int64_t longest_message = std::int64_t{1} << 22;

[[noreturn]] void fail(Status status, const std::string& message) { throw Error(status, message, message); }

void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> words{};
  int length = 0;
  MPI_Error_string(code, words.data(), &length);
  fail(Status::internal_error, std::string(call) + " failed: " + words.data());
}

bool is_true(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

void require_mpi() {
  if (is_true(MPI_Finalized) || !is_true(MPI_Initialized))
    fail(Status::invalid_argument, "work over MPI must come between MPI_Init and MPI_Finalize");
}

bool may_this_thread_call() {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE || is_true(MPI_Is_thread_main);
}

/// The duplicate inherits the handler that returns errors, and the host's communicator gets its own back.
MPI_Comm duplicate(MPI_Comm host) {
  require_mpi();
  if (host == MPI_COMM_NULL || host == MPI_Comm{})
    fail(Status::invalid_argument, "the communicator is MPI_COMM_NULL, or none at all");
  int has_two_groups = 0;
  check(MPI_Comm_test_inter(host, &has_two_groups), "MPI_Comm_test_inter");
  if (has_two_groups != 0) fail(Status::unsupported, "an intercommunicator cannot train: merge its groups first");
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  check(MPI_Comm_get_errhandler(host, &handler), "MPI_Comm_get_errhandler");
  MPI_Comm_set_errhandler(host, MPI_ERRORS_RETURN);
  MPI_Comm own = MPI_COMM_NULL;
  const int code = MPI_Comm_dup(host, &own);
  MPI_Comm_set_errhandler(host, handler);
  MPI_Errhandler_free(&handler);
  check(code, "MPI_Comm_dup");
  return own;
}

template <class T, class Send>
void in_messages(T* values, std::int64_t count, const Send& send) {
  require_mpi();
  for (std::int64_t done = 0; done < count; done += longest_message)
    send(values + done, static_cast<int>(std::min(longest_message, count - done)));
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm host) : ranks_(duplicate(host)) {
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &size_);
  }

  /// Freeing a communicator sends nothing, so no rank waits here. Where it is not allowed, `MPI_Finalize` does it.
  ~MpiCommunicator() override {
    if (!is_true(MPI_Finalized) && may_this_thread_call()) MPI_Comm_free(&ranks_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void all_reduce(const View& values, Reduction reduction) override {
    if (!values.is_dense()) fail(Status::invalid_argument, "all_reduce takes a dense array");
    switch (values.type()) {
      case DataType::float32: return reduce<float>(values, MPI_FLOAT, reduction);
      case DataType::float64: return reduce<double>(values, MPI_DOUBLE, reduction);
      case DataType::int64: return reduce<std::int64_t>(values, MPI_INT64_T, reduction);
      default: fail(Status::invalid_argument, "all_reduce takes float32, float64 or int64");
    }
  }

  // The standard has no such query, but Open MPI and the family of MPICH each define a macro with theirs.
  [[nodiscard]] bool takes_arrays_on([[maybe_unused]] DeviceKind device) const override {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) || defined(MPIX_GPU_SUPPORT_CUDA)
    require_mpi();
    return device == DeviceKind::cuda && MPIX_Query_cuda_support() != 0;
#else
    return false;
#endif
  }

  void broadcast(std::span<char> bytes, int root) override {
    in_messages(bytes.data(), std::ssize(bytes),
                [&](char* part, int count) { check(MPI_Bcast(part, count, MPI_BYTE, root, ranks_), "MPI_Bcast"); });
  }

  void post(std::span<const Message> sent, std::span<const Message> received) override {
    const auto start_all = [&](std::span<const Message> messages, auto start, const char* call) {
      for (const Message& message : messages) {
        in_messages(message.bytes.data(), std::ssize(message.bytes), [&](char* part, int count) {
          check(start(part, count, MPI_BYTE, message.rank, 0, ranks_, &requests_.emplace_back()), call);
        });
      }
    };
    start_all(received, MPI_Irecv, "MPI_Irecv");
    start_all(sent, MPI_Isend, "MPI_Isend");
  }

  void wait() override {
    const int code = MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
    check(code, "MPI_Waitall");
  }

 private:
  template <class T>
  void reduce(const View& values, MPI_Datatype type, Reduction reduction) {
    MPI_Op operation = reduction == Reduction::sum ? MPI_SUM : MPI_MAX;
    in_messages(static_cast<T*>(values.mutable_data()), values.size(), [&](T* part, int count) {
      check(MPI_Allreduce(MPI_IN_PLACE, part, count, type, operation, ranks_), "MPI_Allreduce");
    });
  }

  MPI_Comm ranks_;
  int rank_ = 0;
  int size_ = 1;
  std::vector<MPI_Request> requests_;
};

}  // namespace

std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks) { return std::make_shared<MpiCommunicator>(ranks); }

}  // namespace neurtran

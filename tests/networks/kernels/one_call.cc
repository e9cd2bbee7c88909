// Makes one call of a kernel without XLA, so that it can run under an emulator.
// The arguments are the handler and its options. Each array comes in as its rank, its shape, its size and its bytes.
// The last is the result, which goes out again.
#include <cstdio>
#include <deque>

#include "library.cc"

struct Array {
  std::vector<int64_t> shape;
  std::vector<char> bytes;
  XLA_FFI_Buffer buffer{};
};

template <typename Value>
bool read(std::vector<Value>& values) {
  int64_t count;
  if (!fread(&count, sizeof count, 1, stdin)) return false;
  values.resize(count);
  return fread(values.data(), sizeof(Value), count, stdin) == count;
}

int main(int count, char** words) {
  std::deque<Array> arrays;
  for (Array next; read(next.shape) && read(next.bytes);) {
    Array& array = arrays.emplace_back(next);
    array.buffer.data = array.bytes.data(), array.buffer.dims = array.shape.data();
    array.buffer.rank = array.shape.size();
  }
  XLA_FFI_Api api{};
  api.XLA_FFI_ThreadPool_NumThreads = [](XLA_FFI_ThreadPool_NumThreads_Args*) -> XLA_FFI_Error* { return nullptr; };
  ffi::DiagnosticEngine diagnostic;
  Pool pool = *ffi::CtxDecoding<Pool>::Decode(&api, nullptr, diagnostic);

  auto n = [&](int i) { return i + 2 < count ? atoi(words[i + 2]) : 0; };
  auto a = [&](int i) { return Floats(&arrays[i].buffer); };
  const Options options = {n(0), n(1), n(2), n(3), n(4), n(5), n(6), n(7) != 0};
  const Bytes frames(&arrays[0].buffer);
  const Result result = a(arrays.size() - 1);
  const std::string name = words[1];
  if (name == "convolve_frames") convolve_frames_call(pool, options, frames, a(1), a(2), a(3), a(4), result);
  if (name == "convolve_maps") convolve_maps_call(pool, options, a(0), a(1), a(2), result);
  if (name == "frames_weight_gradient") frames_weight_gradient_call(pool, options, frames, a(1), a(2), a(3), a(4), result);
  if (name == "maps_weight_gradient") maps_weight_gradient_call(pool, options, a(0), a(1), a(2), result);
  if (name == "maps_input_gradient") maps_input_gradient_call(pool, options, a(0), a(1), a(2), result);
  if (name == "product") product_call(pool, n(0), a(0), a(1), result);
  fwrite(arrays.back().bytes.data(), 1, arrays.back().bytes.size(), stdout);
}

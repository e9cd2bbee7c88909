// What `library.py` compiles and registers: a handler for each kernel, with its arguments in order.
#include "convolution.h"
#include "matmul.h"

XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(Options, ffi::StructMember<int32_t>("size"), ffi::StructMember<int32_t>("stride"),
                                      ffi::StructMember<int32_t>("top"), ffi::StructMember<int32_t>("bottom"),
                                      ffi::StructMember<int32_t>("left"), ffi::StructMember<int32_t>("right"),
                                      ffi::StructMember<int32_t>("shares"), ffi::StructMember<bool>("rectified"));

namespace {

using Pool = ffi::ThreadPool;

ffi::Error convolve_frames_call(Pool pool, Options options, Bytes images, Floats mean, Floats gain, Floats kernel,
                                Floats bias, Result maps) {
  const Layout layout(options, images.dimensions(), maps->dimensions());
  const Frames frames = {layout, images.typed_data(), mean, *gain.typed_data()};
  convolve(pool, frames, kernel.typed_data(), bias.typed_data(), maps->typed_data());
  return ffi::Error::Success();
}

ffi::Error convolve_maps_call(Pool pool, Options options, Floats images, Floats kernel, Floats bias, Result maps) {
  const Layout layout(options, images.dimensions(), maps->dimensions());
  convolve(pool, Maps{layout, images.typed_data()}, kernel.typed_data(), bias.typed_data(), maps->typed_data());
  return ffi::Error::Success();
}

ffi::Error frames_weight_gradient_call(Pool pool, Options options, Bytes images, Floats mean, Floats gain, Floats maps,
                                       Floats gradient, Result result) {
  const Layout layout(options, images.dimensions(), maps.dimensions());
  const Frames frames = {layout, images.typed_data(), mean, *gain.typed_data()};
  weight_gradient(pool, frames, maps.typed_data(), gradient.typed_data(), result->typed_data());
  return ffi::Error::Success();
}

ffi::Error maps_weight_gradient_call(Pool pool, Options options, Floats images, Floats maps, Floats gradient,
                                     Result result) {
  const Layout layout(options, images.dimensions(), maps.dimensions());
  const Maps input = {layout, images.typed_data()};
  weight_gradient(pool, input, maps.typed_data(), gradient.typed_data(), result->typed_data());
  return ffi::Error::Success();
}

ffi::Error maps_input_gradient_call(Pool pool, Options options, Floats kernel, Floats maps, Floats gradient,
                                    Result result) {
  const Layout layout(options, result->dimensions(), maps.dimensions());
  input_gradient(pool, layout, kernel.typed_data(), maps.typed_data(), gradient.typed_data(), result->typed_data());
  return ffi::Error::Success();
}

ffi::Error product_call(Pool pool, bool transposed, Floats a, Floats b, Result result) {
  matmul(pool, transposed, a, b, result);
  return ffi::Error::Success();
}

auto with_threads() { return ffi::Ffi::Bind().Ctx<Pool>(); }
auto with_options() { return with_threads().Attr<Options>("options"); }

// Each kernel's last arguments are arrays of floats, and it gives one.
template <int kCount, typename Binding>
auto on_floats(Binding binding) {
  if constexpr (kCount) return on_floats<kCount - 1>(std::move(binding).template Arg<Floats>());
  else return std::move(binding).template Ret<Floats>();
}

}  // namespace

#define HANDLER(name, binding) XLA_FFI_DEFINE_HANDLER_SYMBOL(name, name##_call, binding)
HANDLER(convolve_frames, on_floats<4>(with_options().Arg<Bytes>()));
HANDLER(convolve_maps, on_floats<3>(with_options()));
HANDLER(frames_weight_gradient, on_floats<4>(with_options().Arg<Bytes>()));
HANDLER(maps_weight_gradient, on_floats<3>(with_options()));
HANDLER(maps_input_gradient, on_floats<3>(with_options()));
HANDLER(product, on_floats<2>(with_threads().Attr<bool>("transposed")));

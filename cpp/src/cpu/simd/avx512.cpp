#include "cpu/simd/generic.hpp"
#include "cpu/simd/x86.hpp"

namespace anne::cpu {
namespace {

struct Avx512 {
  static constexpr int kLevels = 127;
  static constexpr int kRaise = kLevels;
  static constexpr int kDenseHeight = 8;

  struct Floats {
    __m512 v;
    static Floats all(float value) { return {_mm512_set1_ps(value)}; }
    static Floats load(const float* p) { return {_mm512_loadu_ps(p)}; }
    static Floats load(const int32_t* p) { return {_mm512_cvtepi32_ps(_mm512_loadu_si512(p))}; }
    void store(float* p) const { _mm512_storeu_ps(p, v); }
    uint16_t above(Floats b) const { return _mm512_cmp_ps_mask(v, b.v, _CMP_GT_OQ); }
    Floats operator+(Floats b) const { return {_mm512_add_ps(v, b.v)}; }
    Floats operator*(Floats b) const { return {_mm512_mul_ps(v, b.v)}; }
    friend Floats min(Floats a, Floats b) { return {_mm512_min_ps(a.v, b.v)}; }
    friend Floats fma(Floats a, Floats b, Floats c) { return {_mm512_fmadd_ps(a.v, b.v, c.v)}; }
  };

  struct Doubles {
    __m512d v;
    static Doubles all(double value) { return {_mm512_set1_pd(value)}; }
    static Doubles load(const double* p) { return {_mm512_loadu_pd(p)}; }
    template <class T>
    static Doubles load(const T* p) {
      return {_mm512_cvtps_pd(load_eight(p))};
    }
    void store(double* p) const { _mm512_storeu_pd(p, v); }
    void store(float* p) const { _mm256_storeu_ps(p, _mm512_cvtpd_ps(v)); }
    double total() const { return _mm512_reduce_add_pd(v); }
    Doubles operator+(Doubles b) const { return {_mm512_add_pd(v, b.v)}; }
    friend Doubles fma(Doubles a, Doubles b, Doubles c) { return {_mm512_fmadd_pd(a.v, b.v, c.v)}; }
  };

  // Through the intrinsic, GCC copies every accumulator to another register and back each round.
  static void add_products(__m512i& sum, __m512i unsigned_codes, __m512i signed_codes) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_codes), "v"(signed_codes));
  }

  // 8 rows × 2 vectors: 16 accumulators cover two ports of latency 5, at 10 loads per 16 products.
  static void multiply_codes(const uint8_t* panel, const int8_t* strip, const int32_t* bias,
                             int64_t depth, int32_t* dots) {
    constexpr int kHeight = 8;
    for (int top = 0; top < kPanel; top += kHeight) {
      __m512i sums[2 * kHeight];
#pragma GCC unroll 16
      for (int i = 0; i < 2 * kHeight; ++i) sums[i] = _mm512_loadu_si512(bias + i % 2 * kPanel);
      for (int64_t c = 0; c < depth; c += kCodeGroup) {
        const __m512i left = _mm512_loadu_si512(strip + c * kPanel);
        const __m512i right = _mm512_loadu_si512(strip + (depth + c) * kPanel);
#pragma GCC unroll 8
        for (int i = 0; i < kHeight; ++i) {
          const __m512i row =
              _mm512_set1_epi32(load_code_group(panel + c * kPanel + (top + i) * kCodeGroup));
          add_products(sums[2 * i], row, left);
          add_products(sums[2 * i + 1], row, right);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < 2 * kHeight; ++i) {
        _mm512_storeu_si512(dots + top * kStrip + i * kPanel, sums[i]);
      }
    }
  }
};

}  // namespace

constinit const Kernels kAvx512Kernels = Loops<Avx512>::table();

}  // namespace anne::cpu

#include "cpu/simd/generic.hpp"
#include "cpu/simd/x86.hpp"

namespace anne::cpu {
namespace {

struct Avx2 {
  // vpmaddubsw adds two products in 16 bits and saturates: 2 × 180 × 90 just fits.
  static constexpr int kLevels = 90;
  static constexpr int kRaise = kLevels;
  static constexpr int kDenseHeight = 2;

  static __m256i load_integers(const void* p) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(p));
  }

  struct Floats {
    __m256 low, high;
    static Floats all(float value) { return {_mm256_set1_ps(value), _mm256_set1_ps(value)}; }
    static Floats load(const float* p) { return {_mm256_loadu_ps(p), _mm256_loadu_ps(p + 8)}; }
    static Floats load(const int32_t* p) {
      return {_mm256_cvtepi32_ps(load_integers(p)), _mm256_cvtepi32_ps(load_integers(p + 8))};
    }
    void store(float* p) const {
      _mm256_storeu_ps(p, low);
      _mm256_storeu_ps(p + 8, high);
    }
    uint16_t above(Floats b) const {
      const int first = _mm256_movemask_ps(_mm256_cmp_ps(low, b.low, _CMP_GT_OQ));
      const int second = _mm256_movemask_ps(_mm256_cmp_ps(high, b.high, _CMP_GT_OQ));
      return static_cast<uint16_t>(first | second << 8);
    }
    Floats operator+(Floats b) const {
      return {_mm256_add_ps(low, b.low), _mm256_add_ps(high, b.high)};
    }
    Floats operator*(Floats b) const {
      return {_mm256_mul_ps(low, b.low), _mm256_mul_ps(high, b.high)};
    }
    friend Floats min(Floats a, Floats b) {
      return {_mm256_min_ps(a.low, b.low), _mm256_min_ps(a.high, b.high)};
    }
    friend Floats fma(Floats a, Floats b, Floats c) {
      return {_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
    }
  };

  struct Doubles {
    __m256d low, high;
    static Doubles all(double value) { return {_mm256_set1_pd(value), _mm256_set1_pd(value)}; }
    static Doubles load(const double* p) { return {_mm256_loadu_pd(p), _mm256_loadu_pd(p + 4)}; }
    template <class T>
    static Doubles load(const T* p) {
      const __m256 values = load_eight(p);
      return {_mm256_cvtps_pd(_mm256_castps256_ps128(values)),
              _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1))};
    }
    void store(double* p) const {
      _mm256_storeu_pd(p, low);
      _mm256_storeu_pd(p + 4, high);
    }
    void store(float* p) const {
      _mm_storeu_ps(p, _mm256_cvtpd_ps(low));
      _mm_storeu_ps(p + 4, _mm256_cvtpd_ps(high));
    }
    double total() const {
      double lanes[4];
      _mm256_storeu_pd(lanes, _mm256_add_pd(low, high));
      return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    }
    Doubles operator+(Doubles b) const {
      return {_mm256_add_pd(low, b.low), _mm256_add_pd(high, b.high)};
    }
    friend Doubles fma(Doubles a, Doubles b, Doubles c) {
      return {_mm256_fmadd_pd(a.low, b.low, c.low), _mm256_fmadd_pd(a.high, b.high, c.high)};
    }
  };

  // Written out so that GCC adds in place and keeps all accumulators in registers.
  static void add_products(__m256i& sum, __m256i unsigned_codes, __m256i signed_codes) {
    const __m256i pairs = _mm256_maddubs_epi16(unsigned_codes, signed_codes);
    asm("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
  }

  // 4 rows × 2 vectors: 8 accumulators, 3 operands, a constant and temporaries fill 16 registers.
  static void multiply_codes(const uint8_t* panel, const int8_t* strip, const int32_t* bias,
                             int64_t depth, int32_t* dots) {
    constexpr int kHeight = 4;
    for (int j = 0; j < kStrip; j += kPanel) {
      for (int top = 0; top < kPanel; top += kHeight) {
        __m256i sums[2 * kHeight];
#pragma GCC unroll 8
        for (int i = 0; i < 2 * kHeight; ++i) sums[i] = load_integers(bias + j + i % 2 * 8);
        for (int64_t c = 0; c < depth; c += kCodeGroup) {
          const int8_t* columns = strip + j * depth + c * kPanel;
          const __m256i left = load_integers(columns), right = load_integers(columns + 32);
#pragma GCC unroll 4
          for (int i = 0; i < kHeight; ++i) {
            const __m256i row =
                _mm256_set1_epi32(load_code_group(panel + c * kPanel + (top + i) * kCodeGroup));
            add_products(sums[2 * i], row, left);
            add_products(sums[2 * i + 1], row, right);
          }
        }
#pragma GCC unroll 8
        for (int i = 0; i < 2 * kHeight; ++i) {
          int32_t* out = dots + (top + i / 2) * kStrip + j + i % 2 * 8;
          _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), sums[i]);
        }
      }
    }
  }
};

}  // namespace

constinit const Kernels kAvx2Kernels = Loops<Avx2>::table();

}  // namespace anne::cpu

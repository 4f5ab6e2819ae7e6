// Power iteration for the dominant eigenvector of a Gram matrix G, with the best possible step:
// the next estimate is the best vector in the span of the estimate, its residual and the previous
// move (LOBPCG with a block of one). An eigenvalue gap of 1% then costs about 80 products with G
// where plain steps need 1,500.
//
// A Team shares out the d channels: a member takes first(), first() + stride(), ..., and
// sum(value) and max(value) combine a value over all members.
#pragma once

#include <cmath>

#include "common/portable.hpp"

namespace anne {

// The angle to the eigenvector is at most residual / gap, so 2e-5 at a gap of 1%.
inline constexpr double kResidualTolerance = 2e-7;
// Reached only at gaps far under 1%, where any vector among the leaders is as good.
inline constexpr int kMaxPowerSteps = 300;

// Replaces a symmetric 3×3 matrix by its eigenvalues (Jacobi), and gives the top eigenvector.
ANNE_SHARED void top_eigenvector(double (&m)[3][3], double (&top)[3]) {
  double vectors[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  for (int sweep = 0; sweep < 6; ++sweep) {
    for (int p = 0; p < 3; ++p) {
      const int q = (p + 1) % 3;
      if (fabs(m[p][q]) <= 1e-18 * (fabs(m[p][p]) + fabs(m[q][q]))) continue;
      const double theta = (m[q][q] - m[p][p]) / (2 * m[p][q]);
      const double tangent = copysign(1.0, theta) / (fabs(theta) + sqrt(theta * theta + 1));
      const double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine;
      const auto rotate = [=](double& a, double& b) {
        const double old_a = a;
        a = cosine * old_a - sine * b;
        b = sine * old_a + cosine * b;
      };
      for (int i = 0; i < 3; ++i) rotate(m[i][p], m[i][q]);
      for (int i = 0; i < 3; ++i) rotate(m[p][i], m[q][i]);
      for (int i = 0; i < 3; ++i) rotate(vectors[i][p], vectors[i][q]);
    }
  }
  int best = 0;
  for (int i = 1; i < 3; ++i) best = m[i][i] > m[best][best] ? i : best;
  for (int i = 0; i < 3; ++i) top[i] = vectors[i][best];
}

// A view of kVectors × d doubles: three orthonormal vectors, and G times each.
class PowerIteration {
 public:
  static constexpr int kVectors = 6;

  ANNE_SHARED PowerIteration(double* storage, int64_t d) : storage_(storage), d_(d) {}

  // Before each step, the caller sets probe_product() to G × probe().
  ANNE_SHARED double* probe() const { return vector(kProbe); }
  ANNE_SHARED double* probe_product() const { return product(kProbe); }
  ANNE_SHARED double* estimate() const { return vector(kEstimate); }

  // A random start: any start made from the data can be orthogonal to the answer.
  template <class Team>
  ANNE_GENERIC void start(const Team& team) const {
    for (int64_t c = team.first(); c < d_; c += team.stride()) {
      for (int v = 0; v < kVectors; ++v) vector(v)[c] = 0;
      probe()[c] = uniform_hash(static_cast<uint64_t>(c)) - 0.25;
    }
    scale(team, probe(), 1 / sqrt(dot(team, probe(), probe())));
  }

  // Improves the estimate, and says whether it has converged.
  template <class Team>
  ANNE_GENERIC bool step(const Team& team) const {
    double projected[3][3], mix[3];
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j <= i; ++j) {
        projected[i][j] = projected[j][i] = dot(team, vector(i), product(j));
      }
    }
    top_eigenvector(projected, mix);
    const double moved = sqrt(mix[kProbe] * mix[kProbe] + mix[kMove] * mix[kMove]);
    if (moved == 0) return true;

    // A rotation in the plane of the old and new estimates keeps the vectors orthonormal.
    for (int64_t c = team.first(); c < d_; c += team.stride()) {
      for (int base = 0; base < kVectors; base += 3) {
        double &x = vector(base + kEstimate)[c], &move = vector(base + kMove)[c];
        const double towards = (mix[kProbe] * vector(base + kProbe)[c] + mix[kMove] * move) / moved;
        move = mix[kEstimate] * towards - moved * x;
        x = mix[kEstimate] * x + moved * towards;
      }
      probe()[c] = product(kEstimate)[c];
    }
    const double eigenvalue = remove_from_probe(team, estimate());
    remove_from_probe(team, estimate());  // what cancellation left behind
    remove_from_probe(team, vector(kMove));
    const double residual = sqrt(dot(team, probe(), probe()));
    if (residual <= kResidualTolerance * eigenvalue) return true;
    scale(team, probe(), 1 / residual);
    return false;
  }

  // Writes the estimate with its largest entry positive.
  template <class Team>
  ANNE_GENERIC void write_direction(const Team& team, float* out) const {
    double highest = 0, lowest = 0;
    for (int64_t c = team.first(); c < d_; c += team.stride()) {
      highest = fmax(highest, estimate()[c]);
      lowest = fmin(lowest, estimate()[c]);
    }
    highest = team.max(highest);
    const double sign = highest >= team.max(-lowest) ? 1 : -1;
    for (int64_t c = team.first(); c < d_; c += team.stride()) {
      out[c] = static_cast<float>(sign * estimate()[c]);
    }
  }

 private:
  // The probe comes first so that it wins where G is zero.
  enum { kProbe, kEstimate, kMove };

  ANNE_SHARED double* vector(int which) const { return storage_ + which * d_; }
  ANNE_SHARED double* product(int which) const { return vector(3 + which); }

  template <class Team>
  ANNE_GENERIC double dot(const Team& team, const double* a, const double* b) const {
    double sum = 0;
    for (int64_t c = team.first(); c < d_; c += team.stride()) sum += a[c] * b[c];
    return team.sum(sum);
  }

  template <class Team>
  ANNE_GENERIC void scale(const Team& team, double* v, double factor) const {
    for (int64_t c = team.first(); c < d_; c += team.stride()) v[c] *= factor;
  }

  template <class Team>
  ANNE_GENERIC double remove_from_probe(const Team& team, const double* unit) const {
    const double overlap = dot(team, probe(), unit);
    for (int64_t c = team.first(); c < d_; c += team.stride()) probe()[c] -= overlap * unit[c];
    return overlap;
  }

  double* storage_;
  int64_t d_;
};

}  // namespace anne

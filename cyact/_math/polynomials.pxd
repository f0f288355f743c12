# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Written by tools/fit_polynomials.py. Each error is the fit's share of the final relative error.

from cyact._math.arithmetic cimport affine, horner, plus
from cyact._simd.primitives cimport mul_add, real, real32


cdef inline real exp_poly(real x) noexcept nogil:
    # (e^x − 1 − x) / x²
    cdef real p, odd
    if real is real32:  # On [-0.3467, 0.3467], within 0.03 eps.
        p = affine(x, 0.0013745041, 0.008368951)
        p = horner(p, x, 0.041669652)
        p = horner(p, x, 0.16666518)
        p = horner(p, x, 0.49999988)
    else:  # On [-0.3467, 0.3467], within 0.02 eps.
        p = affine(x * x, 2.763142168600706e-07, 2.480148945087971e-05)
        p = horner(p, x * x, 0.0013888888947630991)
        p = horner(p, x * x, 0.04166666666651219)
        p = horner(p, x * x, 0.5000000000000013)
        odd = affine(x * x, 2.5028729317919366e-08, 2.7557494819678554e-06)
        odd = horner(odd, x * x, 0.00019841269610495547)
        odd = horner(odd, x * x, 0.008333333333445587)
        odd = horner(odd, x * x, 0.1666666666666649)
        p = mul_add(odd, x, p)
    return p


cdef inline real fine_exp_poly(real x) noexcept nogil:
    # (e^x − 1) / x, within a 32nd or a 16th of an octave
    cdef real p
    if real is real32:  # On [-0.01084, 0.01084], within 0.41 eps.
        p = affine(x, 0.5000008, 1.0000147)
    else:  # On [-0.02167, 0.02167], within 0.03 eps.
        p = affine(x, 0.0013888775772799675, 0.008333496107224225)
        p = horner(p, x, 0.041666666682714286)
        p = horner(p, x, 0.16666666662856575)
        p = horner(p, x, 0.4999999999999972)
        p = horner(p, x, 1.0000000000000022)
    return p


cdef inline real decay_poly(real x) noexcept nogil:
    # DECAY_FACTOR·e^−x, likewise
    cdef real p
    if real is real32:  # On [-0.01084, 0.01084], within 0.41 eps.
        p = affine(x, 0.47505862, -0.9501297)
        p = horner(p, x, 0.95011574)
    else:  # On [-0.02167, 0.02167], within 0.03 eps.
        p = affine(x, 0.001319594209778994, -0.007917785820580338)
        p = horner(p, x, 0.03958815586121538)
        p = horner(p, x, -0.1583526233470056)
        p = horner(p, x, 0.47505787014960976)
        p = horner(p, x, -0.950115740299227)
        p = horner(p, x, 0.9501157402992249)
    return p


cdef inline real eighths_exp_poly(real x) noexcept nogil:
    # (e^x − 1) / x, within an eighth of an octave
    cdef real p
    # On [-0.04333, 0.04333], within 0.21 eps.
    p = affine(x, 0.1665977, 0.5000652)
    p = horner(p, x, 1.0000001)
    return p


cdef inline real exp2_poly(real x) noexcept nogil:
    # 2^−40·(2^x − 1) / x
    cdef real p
    # On [-0.58, 0.58], within 0.05 eps.
    p = affine(x, 1.3962054e-16, 1.2208002e-15)
    p = horner(p, x, 8.748077e-15)
    p = horner(p, x, 5.0479342e-14)
    p = horner(p, x, 2.1848468e-13)
    p = horner(p, x, 6.3041374e-13)
    return p


cdef inline real coth_poly(real x) noexcept nogil:
    # (r·coth(r/2) − 2) / r², for x = r²
    cdef real p
    if real is real32:  # On [0, 0.1202], within 0.02 eps.
        p = affine(x, -0.0027667228, 0.16666625)
    else:  # On [0, 0.1202], within 0.00 eps.
        p = affine(x, 4.13799621257598e-08, -1.653389790795879e-06)
        p = horner(p, x, 6.613756316800844e-05)
        p = horner(p, x, -0.0027777777776995067)
        p = horner(p, x, 0.166666666666666)
    return p


cdef inline real half_coth_poly(real x) noexcept nogil:
    # (h·coth h − 1) / h², for x = h²
    cdef real p
    if real is real32:  # On [0, 0.0301], within 0.02 eps.
        p = affine(x, -0.02213374, 0.3333325)
    else:  # On [0, 0.0301], within 0.00 eps.
        p = affine(x, 2.118634668331106e-05, -0.00021163388184688623)
        p = horner(p, x, 0.002116402021167157)
        p = horner(p, x, -0.022222222221594874)
        p = horner(p, x, 0.333333333333332)
    return p


cdef inline real atanh_poly(real x) noexcept nogil:
    # (2·atanh(w/2) − w) / w³, for x = w²
    cdef real p, odd
    if real is real32:  # On [0, 0.4445], within 0.04 eps.
        p = affine(x, 0.00054731854, 0.002187448)
        p = horner(p, x, 0.012506783)
        p = horner(p, x, 0.083333015)
    else:  # On [0, 0.4445], within 0.23 eps.
        p = affine(x * x, 3.3848213818250624e-07, 4.146438600575806e-06)
        p = horner(p, x * x, 8.878330199790767e-05)
        p = horner(p, x * x, 0.0022321428956431077)
        odd = affine(x * x, 7.552688187598428e-07, 1.8755136451322e-05)
        odd = horner(odd, x * x, 0.00043402720010197326)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.012499999998741695)
        p = horner(p, x, 0.08333333333334755)
    return p


cdef inline real wide_coth_poly(real x) noexcept nogil:
    # half_coth_poly, for |h| up to 1
    cdef real p, odd
    if real is real32:  # On [0, 1], within 0.01 eps.
        p = affine(x, 1.5950985e-05, -0.000205905)
        p = horner(p, x, 0.002113531)
        p = horner(p, x, -0.022221575)
        p = horner(p, x, 0.33333328)
    else:  # On [0, 1], within 0.03 eps.
        p = affine(x * x, 2.0502728206069396e-09, 2.190566551758149e-07)
        p = horner(p, x * x, 2.1377764080268995e-05)
        p = horner(p, x * x, 0.0021164021155327746)
        odd = affine(x * x, -1.3365094025985685e-10, -2.196121529005296e-08)
        odd = horner(odd, x * x, -2.164299135424768e-06)
        odd = horner(odd, x * x, -0.00021164020436983329)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.022222222222170514)
        p = horner(p, x, 0.33333333333333226)
    return p


cdef inline real tanh_poly(real x) noexcept nogil:
    # (a − tanh a) / a³, for x = a²
    cdef real p, odd
    if real is real32:  # On [0, 1], within 0.25 eps.
        p = affine(x, -0.00015317713, 0.0009630221)
        p = horner(p, x, -0.0032671257)
        p = horner(p, x, 0.008744893)
        p = horner(p, x, -0.021849286)
        p = horner(p, x, 0.053967692)
        p = horner(p, x, -0.13333352)
        p = horner(p, x, 0.33333334)
    else:  # On [0, 1], within 0.25 eps.
        p = affine(x * x, 2.5921986970191864e-07, 4.958071334504689e-06)
        p = horner(p, x * x, 3.834981123345375e-05)
        p = horner(p, x * x, 0.00023894301628554106)
        p = horner(p, x * x, 0.0014558233338296041)
        p = horner(p, x * x, 0.008863235373548965)
        p = horner(p, x * x, 0.053968253967938744)
        odd = affine(x * x, -2.4625973294656395e-08, -1.3649206010867719e-06)
        odd = horner(odd, x * x, -1.4565057729257994e-05)
        odd = horner(odd, x * x, -9.643505186770893e-05)
        odd = horner(odd, x * x, -0.0005899741379332417)
        odd = horner(odd, x * x, -0.003592126429002194)
        odd = horner(odd, x * x, -0.021869488526703267)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.13333333333332867)
        p = horner(p, x, 0.3333333333333333)
    return p


cdef inline real bell_poly(real x) noexcept nogil:
    # (e^(−x/2) − 1) / x
    cdef real p, odd
    if real is real32:  # On [-0.6934, 0.6934], within 0.03 eps.
        p = affine(x, 2.1476626e-05, -0.00026152973)
        p = horner(p, x, 0.0026043532)
        p = horner(p, x, -0.020833148)
        p = horner(p, x, 0.12499997)
        p = horner(p, x, -0.5)
    else:  # On [-0.6934, 0.6934], within 0.02 eps.
        p = affine(x * x, 2.698381024024127e-10, 9.688081816749887e-08)
        p = horner(p, x * x, 2.1701388980673424e-05)
        p = horner(p, x * x, 0.002604166666657012)
        p = horner(p, x * x, 0.12500000000000033)
        odd = affine(x * x, -1.2221059237265315e-11, -5.3823232069684675e-09)
        odd = horner(odd, x * x, -1.5500991883199646e-06)
        odd = horner(odd, x * x, -0.0002604166666701746)
        odd = horner(odd, x * x, -0.020833333333333114)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.5)
    return p


cdef inline real cubic_coth_poly(real x) noexcept nogil:
    # w·coth(c·w/2), for x = w² and gelu_tanh's c
    cdef real p
    if real is real32:  # On [0, 23.61], within 0.00 eps.
        p = affine(x, -1.0040278e-06, 0.011892406)
        p = horner(p, x, 28.028942)
    else:  # On [0, 23.61], within 0.01 eps.
        p = affine(x, 1.974252280077226e-18, -1.557109140502554e-14)
        p = horner(p, x, 1.223389046796966e-10)
        p = horner(p, x, -1.0091770739535312e-06)
        p = horner(p, x, 0.011892469378765631)
        p = horner(p, x, 28.02894190574752)
    return p


cdef inline real hazard_excess(real x) noexcept nogil:
    # (gelu.pxd's hazard(x) − 1) / x − √(π/2)
    cdef real p, q
    if real is real32:  # On [0, 14.03], within 0.14 eps.
        p = affine(x, -0.99986625, -8.172159)
        p = horner(p, x, -29.090364)
        p = horner(p, x, -47.536903)
        q = plus(x, 9.419475)
        q = horner(q, x, 41.010334)
        q = horner(q, x, 95.18402)
        q = horner(q, x, 104.37833)
        p = p / q
    else:  # On [0, 37.94], within 0.01 eps.
        p = affine(x, -0.9999999999939123, -29.381674809524274)
        p = horner(p, x, -423.42266195009773)
        p = horner(p, x, -3876.153969839063)
        p = horner(p, x, -24672.727423687356)
        p = horner(p, x, -112933.96749852183)
        p = horner(p, x, -371969.9728177513)
        p = horner(p, x, -853878.4459436974)
        p = horner(p, x, -1251825.8104136658)
        p = horner(p, x, -912010.1358584204)
        q = plus(x, 30.634988945567766)
        q = horner(q, x, 461.817926812641)
        q = horner(q, x, 4452.45027117664)
        q = horner(q, x, 30176.256036851435)
        q = horner(q, x, 149609.21525902723)
        q = horner(q, x, 548700.8033788825)
        q = horner(q, x, 1471624.599175774)
        q = horner(q, x, 2774221.7975954735)
        q = horner(q, x, 3349388.5897351434)
        q = horner(q, x, 2002527.2465656805)
        p = p / q
    return p

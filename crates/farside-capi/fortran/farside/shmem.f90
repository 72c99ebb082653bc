! OpenSHMEM 1.6 with checked, generic interfaces. oshfort compiles this file on first use.
module shmem
  use, intrinsic :: iso_c_binding
  implicit none
  private

  type, public :: shmem_team_t
    integer(c_intptr_t), private :: handle = 0
  end type

  type, public :: shmem_ctx_t
    integer(c_intptr_t), private :: handle = 0
  end type

  type, public, bind(C) :: shmem_team_config_t
    integer(c_int) :: num_contexts = 0
  end type

  type, public, bind(C) :: shmem_ctx_session_config_t
    integer(c_size_t) :: total_ops = 0
  end type

  type(shmem_team_t), parameter, public :: SHMEM_TEAM_INVALID = shmem_team_t(0)
  type(shmem_team_t), parameter, public :: SHMEM_TEAM_WORLD = shmem_team_t(1)
  type(shmem_team_t), parameter, public :: SHMEM_TEAM_SHARED = shmem_team_t(2)
  type(shmem_ctx_t), parameter, public :: SHMEM_CTX_INVALID = shmem_ctx_t(0)
  type(shmem_ctx_t), parameter, public :: SHMEM_CTX_DEFAULT = shmem_ctx_t(1)

  public :: operator(==), operator(/=), shmem_info_get_name, shmem_pcontrol

  interface operator(==)
    module procedure same_team, same_context
  end interface

  interface operator(/=)
    module procedure other_team, other_context
  end interface

  include 'farside/module_names.fh'
  include 'farside/recovery_names.fh'

contains

  elemental logical function same_team(a, b)
    type(shmem_team_t), intent(in) :: a, b
    same_team = a%handle == b%handle
  end function

  elemental logical function other_team(a, b)
    type(shmem_team_t), intent(in) :: a, b
    other_team = a%handle /= b%handle
  end function

  elemental logical function same_context(a, b)
    type(shmem_ctx_t), intent(in) :: a, b
    same_context = a%handle == b%handle
  end function

  elemental logical function other_context(a, b)
    type(shmem_ctx_t), intent(in) :: a, b
    other_context = a%handle /= b%handle
  end function

  subroutine shmem_info_get_name(name)
    character(*), intent(out) :: name
    name = SHMEM_VENDOR_STRING
  end subroutine

  subroutine shmem_pcontrol(level)
    integer, intent(in) :: level
    interface
      subroutine pass_on(level) bind(C, name='farside_pcontrol_')
        import
        integer(c_int), value :: level
      end subroutine
    end interface
    call pass_on(level)
  end subroutine

  ! Where a buffer of at least `needed` elements starts. A scalar stands for the array that it is
  ! an element of, so its length is unknown, like that of an assumed-size array.
  type(c_ptr) function address(routine, name, buffer, needed)
    character(*), intent(in) :: routine, name
    type(*), dimension(..), target, optional :: buffer
    integer, intent(in) :: needed

    address = c_null_ptr
    if (.not. present(buffer)) return
    if (needed < 0) call reject(routine, 'the number of elements is negative')
    address = c_loc(buffer)
    if (rank(buffer) == 0) return
    if (size(buffer, rank(buffer), c_size_t) < 0) return
    if (size(buffer, kind=c_size_t) < needed) then
      call reject(routine, name // ' has fewer elements than the call uses')
    end if
    if (size(buffer, kind=c_size_t) > 1 .and. .not. is_contiguous(buffer)) then
      call reject(routine, name // ' is not contiguous')
    end if
  end function

  subroutine reject(routine, cause)
    character(*), intent(in) :: routine, cause
    interface
      subroutine end_job(routine, cause) bind(C, name='farside_reject_')
        import
        character(kind=c_char), intent(in) :: routine(*), cause(*)
      end subroutine
    end interface
    call end_job(routine // c_null_char, cause // c_null_char)
  end subroutine

  include 'farside/module_procedures.fh'
  include 'farside/recovery_procedures.fh'
end module

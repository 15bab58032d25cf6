!> A `neurtran_dataset` stands for the array that its file holds. make_samples.py writes that file.
program streaming_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, check_error
  use neurtran, only: dense, destandardize, input, network, neurtran_array, neurtran_dataset, neurtran_set_verbosity, sgd
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1
  character(20), parameter :: path = "samples.h5"
  type(network) :: net, expected
  real(real64), target :: x(4, 13), y(3, 13)
  integer, target :: labels(13)
  real(real64) :: loss, wanted
  character(300) :: errmsg
  integer :: i, stat

  call neurtran_set_verbosity(1)
  x = reshape([(mod(i**2, 17)/8.0_real64, i=0, size(x) - 1)], shape(x))
  labels = [(mod(i, 3) + 1, i=0, 12)]
  call net%init([input([4], name="state"), dense(3)], dtype=real64)
  call net%compile("cross_entropy", sgd(0.1))
  expected = net

  call net%fit(neurtran_dataset(path, "fields/x", count=9), neurtran_dataset(path, "labels", count=9), batch_size=4, &
               shuffle=.false., loss=loss, buffer_bytes=200, validation_x=neurtran_dataset(path, "fields/x", first=10), &
               validation_y=neurtran_array(labels(10:)))
  call expected%fit(x(:, :9), labels(:9), batch_size=4, shuffle=.false., loss=wanted)
  call check(loss == wanted, "a file's labels count from 0")
  call expected%evaluate(x(:, 10:), labels(10:), wanted)
  call check(all(net%history("val_loss") == [wanted]), "first counts from 1")

  call net%evaluate([neurtran_dataset(path, "fields/with_gaps", name="state", fill=1)], &
                    [neurtran_dataset(path, "labels_from_5", origin=5)], loss)
  call expected%evaluate(x, labels, wanted)
  call check(loss == wanted, "name, fill and origin")

  call net%evaluate(neurtran_dataset(path, "fields/x", first=0), neurtran_array(labels), stat=stat, errmsg=errmsg)
  call check_error(stat, invalid_argument, errmsg, "first counts from 1")
  call net%evaluate(neurtran_dataset(path, repeat("x", 256)), neurtran_array(labels), stat=stat, errmsg=errmsg)
  call check(stat /= 0 .and. index(errmsg, "xxxx") > 0, "a long list of variables reaches the core")
  call net%predict([neurtran_dataset(path, "fields/x")], [neurtran_array(y)], stat, errmsg)
  call check_error(stat, invalid_argument, errmsg, "in memory")
  call columns_of_several_files()

contains

  subroutine columns_of_several_files()
    character(200) :: files(9)
    type(neurtran_array) :: state, targets
    real(real64) :: scores(3)

    call net%init([input([4]), dense(3), destandardize()], dtype=real64)
    call net%compile("mse", sgd(0.1))
    expected = net
    files = ""
    files([2, 9]) = [repeat("./", 90)//"day1.nc", repeat("./", 90)//"day2.nc"]
    state = neurtran_dataset("day*.nc", "T ps", sample_dims="time lat lon", skip_missing=.true.)
    targets = neurtran_dataset(files, "T", sample_dims="time lat lon")
    call net%fit(state, targets, batch_size=5, shuffle=.false., loss=loss)
    call expected%fit(x(:, :12), x(:3, :12), batch_size=5, shuffle=.false., loss=wanted)
    call check(loss == wanted, "a pattern and a list give the columns at sea")

    call net%predict_to_file(neurtran_dataset("day*.nc", skip_missing=.true.), "out.nc", like=targets, names="guess")
    call net%evaluate(state, neurtran_dataset("out.nc", "guess", sample_dims="time lat lon"), metrics="mae", scores=scores, &
                      per_element=.true.)
    call check(all(scores < 1e-14_real64), "the file holds the predictions")
    call net%evaluate(neurtran_dataset(files(3:4), "T"), targets, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "list of files is empty")
  end subroutine columns_of_several_files

end program streaming_test
